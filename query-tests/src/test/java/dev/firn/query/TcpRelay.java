package dev.firn.query;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;

/** A relay on loopback to a local server, whose connections a test can cut abruptly. */
final class TcpRelay implements AutoCloseable {
  private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
  private final Queue<Socket> sockets = new ConcurrentLinkedQueue<>();

  private volatile Consumer<String> listening = sent -> {};

  TcpRelay(int serverPort) throws IOException {
    background(
        () -> {
          while (!listener.isClosed()) {
            Socket client = listener.accept();
            Socket server = new Socket(InetAddress.getLoopbackAddress(), serverPort);
            sockets.addAll(List.of(client, server));
            background(() -> relay(client, server, sent -> listening.accept(sent)));
            background(() -> relay(server, client, sent -> {}));
          }
          return 0L;
        });
  }

  int port() {
    return listener.getLocalPort();
  }

  /** Shows each piece that a client sends, before the server gets it. */
  void listen(Consumer<String> listener) {
    listening = listener;
  }

  void cut() throws IOException {
    for (Socket socket = sockets.poll(); socket != null; socket = sockets.poll()) {
      socket.close();
    }
  }

  @Override
  public void close() throws IOException {
    listener.close();
    cut();
  }

  private static long relay(Socket from, Socket to, Consumer<String> listener) throws IOException {
    try (from;
        to) {
      to.setTcpNoDelay(true);
      byte[] piece = new byte[1 << 16];
      for (int count; (count = from.getInputStream().read(piece)) >= 0; ) {
        listener.accept(new String(piece, 0, count, ISO_8859_1));
        to.getOutputStream().write(piece, 0, count);
      }
      return 0L;
    }
  }

  /** A closed socket ends the task with an exception, which is how it is meant to end. */
  private static void background(Callable<Long> task) {
    Thread thread = new Thread(new FutureTask<>(task), "link");
    thread.setDaemon(true);
    thread.start();
  }
}
