package dev.firn.benchmarks.cloud;

import dev.firn.servers.TcpRelay;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.atomic.LongAdder;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Stands before an HTTP server, delays each request, and counts requests and bytes. */
final class MeteredRelay implements AutoCloseable {
  /** A client waits for each answer, so a request starts at the start of a piece. */
  private static final Pattern REQUEST =
      Pattern.compile("(GET|HEAD|PUT|POST|DELETE) (/\\S*) HTTP/1\\.1\r\n");

  private static final Pattern LISTING = Pattern.compile("[?&]list-type=");
  private static final Pattern BULK_DELETE = Pattern.compile("\\?delete=?$");

  private final TcpRelay relay;
  private final Duration delay;
  private final LongAdder reads = new LongAdder();
  private final LongAdder writes = new LongAdder();
  private final LongAdder deletes = new LongAdder();
  private final LongAdder bytesRead = new LongAdder();
  private final LongAdder bytesWritten = new LongAdder();

  MeteredRelay(int serverPort, Duration delay) throws IOException {
    this.delay = delay;
    this.relay = new TcpRelay(serverPort);
    relay.listen(this::sent);
    relay.listenToServer(piece -> bytesRead.add(piece.length()));
  }

  String uri() {
    return "http://127.0.0.1:" + relay.port();
  }

  /** All so far, if the server is a store. */
  Traffic asStore() {
    return new Traffic(
        0, 0, reads.sum(), writes.sum(), deletes.sum(), bytesRead.sum(), bytesWritten.sum());
  }

  /** All so far, if the server is a catalog. */
  Traffic asCatalog() {
    long requests = reads.sum() + writes.sum() + deletes.sum();
    return new Traffic(requests, bytesRead.sum() + bytesWritten.sum(), 0, 0, 0, 0, 0);
  }

  @Override
  public void close() throws IOException {
    relay.close();
  }

  private void sent(String piece) {
    bytesWritten.add(piece.length());
    Matcher request = REQUEST.matcher(piece);
    if (!request.lookingAt()) {
      return;
    }
    counterOf(request.group(1), request.group(2)).increment();
    try {
      Thread.sleep(delay.toMillis());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private LongAdder counterOf(String method, String target) {
    return switch (method) {
      case "DELETE" -> deletes;
      case "POST" -> BULK_DELETE.matcher(target).find() ? deletes : writes;
      case "GET", "HEAD" -> LISTING.matcher(target).find() ? writes : reads;
      default -> writes;
    };
  }
}
