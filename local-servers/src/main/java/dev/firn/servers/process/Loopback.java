package dev.firn.servers.process;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;

/** The only address that local servers listen on, and free ports there. */
public final class Loopback {
  public static final String HOST = "127.0.0.1";

  // Below the ephemeral range, where an outgoing connection could take the port while the server
  // starts or restarts.
  private static final int FIRST_PORT = 20_000;
  private static final int PORTS = 12_000;
  private static final AtomicInteger NEXT =
      new AtomicInteger(ThreadLocalRandom.current().nextInt(PORTS));

  private Loopback() {}

  public static int freePort() {
    for (int attempt = 1; ; attempt++) {
      int port = FIRST_PORT + NEXT.getAndIncrement() % PORTS;
      try (var socket = new ServerSocket(port, 1, address())) {
        return socket.getLocalPort();
      } catch (IOException e) {
        if (attempt == PORTS) {
          throw new LocalServerException("No port is free", e);
        }
      }
    }
  }

  public static boolean listens(int port) {
    try (var socket = new Socket(Proxy.NO_PROXY)) {
      socket.connect(new InetSocketAddress(address(), port));
      return true;
    } catch (IOException e) {
      return false;
    }
  }

  private static InetAddress address() throws IOException {
    return InetAddress.getByAddress(new byte[] {127, 0, 0, 1});
  }
}
