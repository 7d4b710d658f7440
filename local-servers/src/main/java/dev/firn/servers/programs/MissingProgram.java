package dev.firn.servers.programs;

import dev.firn.servers.process.LocalServerException;
import java.nio.file.Path;
import java.util.List;
import org.opentest4j.TestAbortedException;

/**
 * What happens when this machine cannot have a program. Every way to a server that may be missing
 * ends here, so a test has nothing to remember: it starts the server, and is skipped if need be.
 */
public final class MissingProgram {
  private MissingProgram() {}

  /**
   * The exception to throw. It skips a test, and notes that for the build's end. With {@code
   * CI=true}, or outside a test, it is a failure.
   */
  public static RuntimeException missing(String why) {
    if (MissingProgram.class.getResource("/org/junit/jupiter/api/Test.class") == null) {
      return new LocalServerException(why);
    }
    if ("true".equals(System.getenv("CI"))) {
      return new LocalServerException(why + " With CI=true no suite may be skipped.");
    }
    SkippedTests.note(Path.of(""), suite(), why);
    return new TestAbortedException(why);
  }

  /** The class that JUnit has called. */
  private static String suite() {
    List<String> classes =
        StackWalker.getInstance()
            .walk(
                frames ->
                    frames
                        .map(StackWalker.StackFrame::getClassName)
                        .filter(name -> name.startsWith("dev.firn."))
                        .toList());
    return classes.get(classes.size() - 1).replaceAll("^.*\\.|\\$.*", "");
  }
}
