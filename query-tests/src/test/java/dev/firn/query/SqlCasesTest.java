package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.firn.catalog.table.CommittedPosition;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Runs the scripts in {@code cases}. At each {@code -- sync} line, the lake must equal the
 * database. Only the tables after {@code -- may-recopy:} may be copied a second time, and only
 * those after {@code -- may-rescue:} may have rescued values. {@code -- needs:} gives the oldest
 * PostgreSQL that can run the script, and why. Every schema change is accepted, unless a line says
 * {@code -- defaults}. The system property {@code firn.cases} picks scripts by a pattern.
 */
class SqlCasesTest {
  static Stream<Arguments> cases() throws IOException, URISyntaxException {
    Pattern chosen = Pattern.compile(System.getProperty("firn.cases", ""));
    List<Path> files;
    try (Stream<Path> all = Files.list(Path.of(SqlCasesTest.class.getResource("/cases").toURI()))) {
      files = all.sorted().toList();
    }
    assertThat(files).isNotEmpty();
    return Arrays.stream(TestEnvironment.values())
        .flatMap(
            where ->
                files.stream()
                    .filter(file -> chosen.matcher(file.getFileName() + " " + where).find())
                    .map(file -> Arguments.of(Named.of(name(file), file), where)));
  }

  @ParameterizedTest(name = "{0} {1}")
  @MethodSource("cases")
  void lakeEqualsSourceAtEverySync(Path file, TestEnvironment where)
      throws IOException, SQLException {
    String script = Files.readString(file);
    where.run(pipeline -> replay(name(file) + " " + where, pipeline, script));
  }

  private static void replay(String name, PostgresPipeline pipeline, String script) {
    for (String need : directive(script, "needs")) {
      assumeTrue(
          pipeline.source().server().majorVersion() >= Integer.parseInt(need.split(",")[0]),
          "Needs PostgreSQL " + need);
    }
    if (script.lines().noneMatch("-- defaults"::equals)) {
      pipeline.settings("compatibility: none");
    }
    Map<String, Integer> copies = new HashMap<>();
    String[] steps = script.split("(?m)^-- sync$", -1);
    for (int step = 1; step < steps.length; step++) {
      try {
        if (step % 2 == 1) {
          pipeline.deleteCache();
        }
        pipeline.step(steps[step - 1]);
        checkHistories(pipeline.lake(), script, copies);
      } catch (AssertionError | RuntimeException e) {
        throw new AssertionError(name + ", sync " + step + ": " + e, e);
      }
    }
  }

  private static void checkHistories(LakeView lake, String script, Map<String, Integer> copies) {
    lake.tables()
        .forEach(
            (name, table) -> {
              String source = table.properties().get("firn.source.table");
              assertThat(lake.history(name))
                  .allSatisfy(
                      snapshot ->
                          assertThat(snapshot.summary()).containsKey(CommittedPosition.POSITION));
              Integer before = copies.put(name, lake.copies(name));
              if (before != null && !allows(script, "may-recopy", source)) {
                assertThat(lake.copies(name)).as("copies of %s", name).isEqualTo(before);
              }
              if (!allows(script, "may-rescue", source)) {
                assertThat(lake.fieldIds(name)).doesNotContainKey(LakeComparison.RESCUED);
              }
            });
  }

  private static boolean allows(String script, String what, String table) {
    return directive(script, what).stream()
        .anyMatch(line -> List.of(line.split(" ")).contains(table));
  }

  private static List<String> directive(String script, String name) {
    return Pattern.compile("(?m)^-- " + name + ": (.*)$")
        .matcher(script)
        .results()
        .map(match -> match.group(1))
        .toList();
  }

  private static String name(Path file) {
    return file.getFileName().toString().replace(".sql", "");
  }
}
