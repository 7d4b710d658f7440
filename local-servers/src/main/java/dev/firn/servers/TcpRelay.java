package dev.firn.servers;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;

/** A relay on loopback to a local server, whose connections a test can cut or freeze. */
public final class TcpRelay implements AutoCloseable {
  private final ServerSocket listener = new ServerSocket(0, 512, InetAddress.getLoopbackAddress());
  private final Queue<Link> links = new ConcurrentLinkedQueue<>();

  private volatile int serverPort;
  private volatile Consumer<String> listening = sent -> {};
  private volatile Consumer<String> listeningToServer = sent -> {};
  private volatile boolean freezesNew;
  private volatile String freezingText = "";

  public TcpRelay(int serverPort) throws IOException {
    this.serverPort = serverPort;
    background(
        () -> {
          while (!listener.isClosed()) {
            accept(listener.accept());
          }
          return 0L;
        });
  }

  public int port() {
    return listener.getLocalPort();
  }

  /** Shows each piece that a client sends, before the server gets it. */
  public void listen(Consumer<String> listener) {
    listening = listener;
  }

  /** Shows each piece that the server sends, before the client gets it. */
  public void listenToServer(Consumer<String> listener) {
    listeningToServer = listener;
  }

  /** Sends later connections to another port, as a name or a load balancer may. */
  public void redirect(int port) {
    serverPort = port;
  }

  /** Silently stops passing anything on, over open connections and later ones. */
  public void freeze() {
    freezesNew = true;
    links.forEach(link -> link.frozen = true);
  }

  /** Freezes each connection at the moment that its client sends this text. */
  public void freezeAt(String text) {
    freezingText = text;
  }

  /** Lets later connections work. Frozen ones stay so, and the server never sees them end. */
  public void thaw() {
    freezesNew = false;
    freezingText = "";
  }

  public void cut() throws IOException {
    for (Link link = links.poll(); link != null; link = links.poll()) {
      link.close();
    }
  }

  @Override
  public void close() throws IOException {
    listener.close();
    cut();
  }

  private void accept(Socket client) throws IOException {
    Link link;
    try {
      link = new Link(client, new Socket(InetAddress.getLoopbackAddress(), serverPort));
    } catch (IOException serverIsDown) {
      client.close();
      return;
    }
    links.add(link);
    if (freezesNew) {
      link.frozen = true;
    }
    background(() -> link.relay(link.client, link.server, sent -> inspect(link, sent)));
    background(() -> link.relay(link.server, link.client, sent -> listeningToServer.accept(sent)));
  }

  private void inspect(Link link, String sent) {
    listening.accept(sent);
    String text = freezingText;
    if (!text.isEmpty() && sent.contains(text)) {
      link.frozen = true;
    }
  }

  /** A closed socket ends the task with an exception, which is how it is meant to end. */
  private static void background(Callable<Long> task) {
    Thread thread = new Thread(new FutureTask<>(task), "link");
    thread.setDaemon(true);
    thread.start();
  }

  private static final class Link {
    final Socket client;
    final Socket server;
    volatile boolean frozen;

    Link(Socket client, Socket server) {
      this.client = client;
      this.server = server;
    }

    long relay(Socket from, Socket to, Consumer<String> listener) throws IOException {
      try {
        to.setTcpNoDelay(true);
        byte[] piece = new byte[1 << 16];
        for (int count; (count = from.getInputStream().read(piece)) >= 0; ) {
          listener.accept(new String(piece, 0, count, ISO_8859_1));
          if (frozen) {
            break;
          }
          to.getOutputStream().write(piece, 0, count);
        }
        return 0L;
      } finally {
        if (!frozen) {
          close();
        }
      }
    }

    void close() throws IOException {
      try (client) {
        server.close();
      }
    }
  }
}
