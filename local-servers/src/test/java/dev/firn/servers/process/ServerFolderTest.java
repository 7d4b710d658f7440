package dev.firn.servers.process;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.servers.LocalPostgres;
import dev.firn.servers.Queries;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.net.ConnectException;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

@Tag("server")
class ServerFolderTest {
  enum Ending {
    EXIT,
    SIGTERM,
    SIGKILL
  }

  @ParameterizedTest
  @EnumSource
  @Timeout(120)
  void nothingOutlivesTheJvm(Ending ending) throws Exception {
    Process owner =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-cp",
                System.getProperty("java.class.path"),
                ForgetfulOwner.class.getName())
            .redirectError(Redirect.INHERIT)
            .start();
    try {
      int port = Integer.parseInt(owner.inputReader(UTF_8).readLine());
      Path folder = Path.of(owner.inputReader(UTF_8).readLine()).getParent();
      assertThat(folder).isDirectory();

      switch (ending) {
        case EXIT -> owner.getOutputStream().close();
        case SIGTERM -> owner.toHandle().destroy();
        case SIGKILL -> owner.toHandle().destroyForcibly();
      }
      owner.waitFor();
      // Only a killed JVM cannot wait for the clean-up.
      while (ending == Ending.SIGKILL && Files.exists(folder)) {
        Thread.sleep(20);
      }

      assertThat(folder).doesNotExist();
      assertThatThrownBy(() -> new Socket(Loopback.HOST, port).close())
          .isInstanceOf(ConnectException.class);
    } finally {
      owner.destroyForcibly();
    }
  }

  /** Starts a server, says where it is, and never closes it. */
  static final class ForgetfulOwner {
    public static void main(String[] arguments) throws IOException, SQLException {
      var postgres = LocalPostgres.start();
      System.out.println(postgres.port());
      System.out.println(Queries.run(postgres.connect("postgres"), "SHOW data_directory").get(0));
      System.in.read();
    }
  }
}
