package dev.firn.query;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.FutureTask;

/** A relay on loopback to a local server, whose connections can be cut without a goodbye. */
final class CuttableLink implements AutoCloseable {
  private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
  private final Queue<Socket> sockets = new ConcurrentLinkedQueue<>();

  CuttableLink(int serverPort) throws IOException {
    background(
        () -> {
          while (!listener.isClosed()) {
            Socket client = listener.accept();
            Socket server = new Socket(InetAddress.getLoopbackAddress(), serverPort);
            sockets.addAll(List.of(client, server));
            background(() -> relay(client, server));
            background(() -> relay(server, client));
          }
          return 0L;
        });
  }

  int port() {
    return listener.getLocalPort();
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

  private static long relay(Socket from, Socket to) throws IOException {
    try (from;
        to) {
      return from.getInputStream().transferTo(to.getOutputStream());
    }
  }

  /** A closed socket ends the task with an exception, which is how it is meant to end. */
  private static void background(Callable<Long> task) {
    Thread thread = new Thread(new FutureTask<>(task), "link");
    thread.setDaemon(true);
    thread.start();
  }
}
