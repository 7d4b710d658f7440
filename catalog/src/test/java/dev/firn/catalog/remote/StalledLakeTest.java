package dev.firn.catalog.remote;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.storage.LakeStorage;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.LockSupport;
import org.apache.iceberg.io.FileIO;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The server's socket takes connections, and unless a test serves it, never reads or answers. */
@Timeout(value = 100, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class StalledLakeTest {
  private static final String LIMIT = "firn.stall-millis";
  private static final int UPLOAD_BYTES = 24 << 20;

  @AutoClose private final ServerSocket server = new ServerSocket();

  StalledLakeTest() throws IOException {}

  @BeforeEach
  void listen() throws IOException {
    System.setProperty(LIMIT, "500");
    server.setReceiveBufferSize(64 << 10);
    server.bind(new InetSocketAddress(InetAddress.getByName("127.0.0.1"), 0));
  }

  @AfterEach
  void restoreLimit() {
    System.clearProperty(LIMIT);
  }

  @ParameterizedTest
  @CsvSource({
    "rest, http://127.0.0.1:%s",
    "jdbc, jdbc:postgresql://127.0.0.1:%s/a?sslmode=disable"
  })
  void aCatalogThatNeverAnswersIsAnOutage(String type, String uri) {
    RemoteLake lake =
        new RemoteLake(
            Map.of(
                "type", type, "uri", uri.formatted(server.getLocalPort()), "warehouse", "s3://b"));

    assertThatThrownBy(lake::open)
        .isInstanceOf(FirnException.OutsideFailure.class)
        .hasMessageContaining("timed out");
  }

  @Test
  void anUploadThatIsNotReadIsAnOutage() {
    assertThatThrownBy(this::upload)
        .satisfies(
            failure ->
                assertThat(Failures.findFirnException(failure))
                    .containsInstanceOf(FirnException.OutsideFailure.class));
  }

  @Test
  void anUploadThatTakesLongerThanTheLimitButMovesIsNot() throws Exception {
    System.setProperty(LIMIT, "3000");
    FutureTask<Long> received = new FutureTask<>(() -> receiveSlowly(Duration.ofSeconds(4)));
    new Thread(received).start();

    upload();

    assertThat(received.get()).isGreaterThanOrEqualTo(UPLOAD_BYTES);
  }

  private void upload() throws IOException {
    try (LakeStorage storage = LakeStorage.open();
        FileIO files =
            storage.newFileIO(
                Map.of(
                    "s3.endpoint", "http://127.0.0.1:" + server.getLocalPort(),
                    "s3.path-style-access", "true",
                    "s3.access-key-id", "key",
                    "s3.secret-access-key", "hush",
                    "client.region", "us-east-1",
                    "http-client.apache.expect-continue-enabled", "false"));
        OutputStream file = files.newOutputFile("s3://bucket/a.parquet").create()) {
      file.write(new byte[UPLOAD_BYTES]);
    }
  }

  /** Takes one request, spread over some time, and returns the size of its body. */
  private long receiveSlowly(Duration time) throws IOException {
    try (Socket client = server.accept()) {
      BufferedReader request =
          new BufferedReader(new InputStreamReader(client.getInputStream(), US_ASCII));
      long length = 0;
      for (String line = request.readLine(); !line.isEmpty(); line = request.readLine()) {
        if (line.matches("(?i)content-length: \\d+")) {
          length = Long.parseLong(line.replaceAll("\\D", ""));
        }
      }
      client.getOutputStream().write("HTTP/1.1 100 Continue\r\n\r\n".getBytes(US_ASCII));
      int pieces = 50;
      long read = 0;
      for (int piece = 1; piece <= pieces; piece++) {
        LockSupport.parkNanos(time.toNanos() / pieces);
        read += request.skip(length * piece / pieces - read);
      }
      client
          .getOutputStream()
          .write("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n".getBytes(US_ASCII));
      return read;
    }
  }
}
