package dev.firn.source.jdbc;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import javax.net.SocketFactory;

/** Gives a JDBC driver {@link WatchedSocket}s. Drivers take its class name as a property. */
public class WatchedSocketFactory extends SocketFactory {
  private static final ThreadLocal<WatchedSocket> LAST = new ThreadLocal<>();

  /** The socket of the connection that a driver has just opened on this thread. */
  public static WatchedSocket takeLast() {
    WatchedSocket socket = requireNonNull(LAST.get());
    LAST.remove();
    return socket;
  }

  @Override
  public Socket createSocket() throws IOException {
    WatchedSocket socket = new WatchedSocket();
    LAST.set(socket);
    return socket;
  }

  @Override
  public Socket createSocket(String host, int port) throws IOException {
    return createSocket(InetAddress.getByName(host), port);
  }

  @Override
  public Socket createSocket(InetAddress host, int port) throws IOException {
    Socket socket = createSocket();
    socket.connect(new InetSocketAddress(host, port));
    return socket;
  }

  @Override
  public Socket createSocket(String host, int port, InetAddress localHost, int localPort)
      throws IOException {
    return createSocket(InetAddress.getByName(host), port, localHost, localPort);
  }

  @Override
  public Socket createSocket(InetAddress host, int port, InetAddress localHost, int localPort)
      throws IOException {
    Socket socket = createSocket();
    socket.bind(new InetSocketAddress(localHost, localPort));
    socket.connect(new InetSocketAddress(host, port));
    return socket;
  }
}
