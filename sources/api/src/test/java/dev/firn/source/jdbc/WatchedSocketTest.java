package dev.firn.source.jdbc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class WatchedSocketTest {
  private static final Duration LIMIT = Duration.ofMillis(300);

  @AutoClose
  private final ServerSocket server = new ServerSocket(0, 5, InetAddress.getLoopbackAddress());

  WatchedSocketTest() throws IOException {}

  @Test
  void aReadIsGivenUpWhileASocketThatNobodyUsesIsKept() throws IOException {
    try (WatchedSocket unused = connect(LIMIT.dividedBy(3));
        WatchedSocket socket = connect(LIMIT)) {
      CountDownLatch stalled = new CountDownLatch(1);
      socket.setProbe(() -> false);
      socket.onStall(stalled::countDown);

      assertThatThrownBy(socket.getInputStream()::read).hasMessageStartingWith("no progress");

      assertThat(stalled.getCount()).isZero();
      assertThat(unused.isClosed()).isFalse();
    }
  }

  @Test
  void aWriteIsGivenUp() throws IOException {
    try (WatchedSocket socket = connect(LIMIT)) {
      assertThatThrownBy(() -> socket.getOutputStream().write(new byte[64 << 20]))
          .hasMessageStartingWith("no progress");
    }
  }

  @Test
  void pollingIsGivenUpAlthoughWritesSucceed() throws IOException {
    try (WatchedSocket socket = connect(LIMIT)) {
      socket.setSoTimeout(1);
      while (!socket.isClosed()) {
        try {
          socket.getOutputStream().write(1);
          socket.getInputStream().read();
        } catch (SocketTimeoutException expected) {
          // Nothing has arrived.
        } catch (IOException e) {
          assertThat(e).hasMessageStartingWith("no progress");
        }
      }
    }
  }

  @Test
  void aSilentServerThatIsAtWorkIsAwaited() throws Exception {
    try (WatchedSocket socket = connect(Duration.ofSeconds(1));
        Socket peer = server.accept()) {
      // Each yes restarts the wait, so five take longer than the limit.
      CountDownLatch asked = new CountDownLatch(5);
      socket.setProbe(
          () -> {
            asked.countDown();
            return true;
          });
      FutureTask<Integer> answer = new FutureTask<>(socket.getInputStream()::read);
      new Thread(answer).start();

      asked.await();
      peer.getOutputStream().write(7);

      assertThat(answer.get()).isEqualTo(7);
    }
  }

  private WatchedSocket connect(Duration limit) throws IOException {
    WatchedSocket socket = new WatchedSocket(new Socket(), limit);
    socket.connect(server.getLocalSocketAddress());
    return socket;
  }
}
