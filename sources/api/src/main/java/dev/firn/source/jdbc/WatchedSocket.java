package dev.firn.source.jdbc;

import dev.firn.source.support.Timeouts;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.Socket;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.function.BooleanSupplier;
import javax.net.ssl.SSLSocket;
import org.jspecify.annotations.Nullable;

/**
 * A socket that is closed once its user has waited on it for too long without progress. Reads and
 * writes then throw an {@link IOException} that says so.
 *
 * <p>A read timeout cannot do this. It would end a statement that is merely slow, and it sees
 * neither a write that blocks nor a client that polls. Time in which nobody reads or writes does
 * not count, so a connection may be idle or held back for any length of time.
 */
public final class WatchedSocket extends ForwardingSocket {
  /** A long write is made in pieces, each of which counts as progress. */
  private static final int WRITE_PIECE_BYTES = 64 << 10;

  private final StallWatchdog watchdog;
  private volatile @Nullable String whyGivenUp;

  public WatchedSocket() {
    this(new Socket(), Timeouts.stall());
  }

  public WatchedSocket(Socket delegate, Duration limit) {
    super(delegate);
    this.watchdog = new StallWatchdog(this, limit);
    if (delegate.isConnected()) {
      watchdog.start();
    }
  }

  /**
   * Sets how to ask the server, on another connection, whether it is at work for this one. That is
   * asked on a thread of its own once the socket has been silent for a third of the limit. A yes
   * counts as progress, and an exception as a no.
   */
  public void setProbe(BooleanSupplier isWorking) {
    watchdog.setProbe(isWorking);
  }

  /** Sets what to do just before the socket is closed for lack of progress. It must not wait. */
  public void onStall(Runnable action) {
    watchdog.onStall(action);
  }

  /** Closes the socket at once, from any thread. Its users fail with the reason. */
  public void giveUp(String reason) {
    if (whyGivenUp == null) {
      whyGivenUp = reason;
    }
    try {
      close();
    } catch (IOException ignored) {
      // Nothing more can be done with it.
    }
  }

  /** Whether the socket underneath came with TLS of its own. */
  public boolean isEncrypted() {
    return delegate instanceof SSLSocket;
  }

  @Override
  public void connect(SocketAddress endpoint, int timeout) throws IOException {
    super.connect(endpoint, timeout);
    watchdog.start();
  }

  @Override
  public InputStream getInputStream() throws IOException {
    return new WatchedInput(delegate.getInputStream());
  }

  @Override
  public OutputStream getOutputStream() throws IOException {
    return new WatchedOutput(delegate.getOutputStream());
  }

  private IOException explain(IOException failure) {
    String reason = whyGivenUp;
    return reason == null ? failure : new IOException(reason);
  }

  private final class WatchedInput extends InputStream {
    private final InputStream input;

    WatchedInput(InputStream input) {
      this.input = input;
    }

    @Override
    public int read() throws IOException {
      byte[] one = new byte[1];
      return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
    }

    @Override
    public int read(byte[] bytes, int offset, int length) throws IOException {
      int count = 0;
      watchdog.reads.begin();
      try {
        count = input.read(bytes, offset, length);
        return count;
      } catch (IOException e) {
        throw explain(e);
      } finally {
        watchdog.reads.end(count > 0);
      }
    }

    @Override
    public int available() throws IOException {
      try {
        return input.available();
      } catch (IOException e) {
        throw explain(e);
      }
    }

    @Override
    public void close() throws IOException {
      WatchedSocket.this.close();
    }
  }

  private final class WatchedOutput extends OutputStream {
    private final OutputStream output;

    WatchedOutput(OutputStream output) {
      this.output = output;
    }

    @Override
    public void write(int value) throws IOException {
      write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
      for (int done = 0; done < length; done += WRITE_PIECE_BYTES) {
        watchdog.writes.begin();
        try {
          output.write(bytes, offset + done, Math.min(WRITE_PIECE_BYTES, length - done));
        } catch (IOException e) {
          throw explain(e);
        } finally {
          watchdog.writes.end(true);
        }
      }
    }

    @Override
    public void flush() throws IOException {
      output.flush();
    }

    @Override
    public void close() throws IOException {
      WatchedSocket.this.close();
    }
  }
}
