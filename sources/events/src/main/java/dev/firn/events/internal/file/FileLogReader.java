package dev.firn.events.internal.file;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.events.log.LogRecord;
import dev.firn.events.log.RecordLog;
import java.io.EOFException;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.zip.ZipException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads files from a position on, and waits at the end of the last for it to grow, or for another.
 */
final class FileLogReader implements RecordLog.Reader {
  private static final Logger LOG = LoggerFactory.getLogger(FileLogReader.class);

  /**
   * The pause between listings is so many times as long as a listing, which bounds its cost in a
   * large folder.
   */
  private static final int LISTING_PAUSE_FACTOR = 10;

  private final FileLog log;
  private final @Nullable FilePosition until;
  private final Deque<EventFile> upcoming = new ArrayDeque<>();
  private FilePosition position;
  private @Nullable EventFile file;
  private @Nullable LineSplitter lines;

  /** The file's digest when its end was reached; null while it is being read. */
  private @Nullable String digestAtEnd;

  /** Whether that end was in the middle of a line, or of a gzip stream. */
  private boolean unfinished;

  private long nextListing = System.nanoTime();

  FileLogReader(FileLog log, FilePosition from, @Nullable FilePosition until) {
    this.log = log;
    this.position = from;
    this.until = until;
  }

  @Override
  public boolean poll(Duration wait, Consumer<LogRecord> receiver) {
    return log.access(
        () -> {
          try {
            return step(wait, receiver);
          } catch (ZipException e) {
            throw damaged("is damaged");
          }
        });
  }

  @Override
  public void close() {
    log.access(
        () -> {
          closeFile();
          return true;
        });
  }

  private boolean step(Duration wait, Consumer<LogRecord> receiver) throws IOException {
    if (file != null && digestAtEnd == null) {
      return read(file, receiver);
    }
    if (upcoming.isEmpty() && System.nanoTime() - nextListing >= 0) {
      list(wait);
    }
    EventFile next = upcoming.poll();
    if (next == null) {
      if (until == null) {
        LockSupport.parkNanos(wait.toNanos());
      } else if (until.offset() == 0 && position.compareTo(until) < 0) {
        // After a gap, tables go on from the start of a file that may be empty or gone.
        receiver.accept(new FilePosition.Line(null, 0, until));
      }
      return until == null;
    }
    if (!hasOnlyGrown(next)) {
      open(next);
    }
    file = next;
    digestAtEnd = null;
    return true;
  }

  /** Queues the present file if there is more to do with it, and those after it. */
  private void list(Duration wait) throws IOException {
    long started = System.nanoTime();
    List<EventFile> files =
        log.list().stream()
            .filter(each -> each.isAtOrAfter(position))
            .filter(
                each ->
                    until == null
                        || FilePosition.NAME_ORDER.compare(each.name(), until.name()) <= 0)
            .filter(each -> each.size() > 0 || each.name().equals(position.name()))
            .toList();
    boolean settled = files.size() == 1 || !unfinished;
    files.stream().filter(each -> !(each.equals(file) && settled)).forEach(upcoming::add);
    nextListing =
        until != null
            ? started + Long.MAX_VALUE / 2
            : System.nanoTime()
                + Math.max(wait.toNanos(), LISTING_PAUSE_FACTOR * (System.nanoTime() - started));
  }

  private boolean hasOnlyGrown(EventFile next) throws IOException {
    return file != null
        && lines != null
        && next.name().equals(file.name())
        && next.identity().equals(file.identity())
        && next.size() > file.size()
        && !next.isGzip()
        && file.sampleDigest().equals(digestAtEnd);
  }

  private void open(EventFile next) throws IOException {
    closeFile();
    if (!next.name().equals(position.name())) {
      position = FilePosition.startOf(next.name());
    }
    try {
      lines = next.open();
      if (lines.skipTo(position)) {
        return;
      }
    } catch (EOFException e) {
      closeFile();
      if (position.offset() == 0) {
        return;
      }
    }
    throw new FirnException.OutsideFailure(
        "%s has been replaced while it was being read. Nothing of the new one was taken."
            .formatted(next.path()));
  }

  /** Reads some more of the file, and returns false at the bound. */
  private boolean read(EventFile current, Consumer<LogRecord> receiver) throws IOException {
    boolean bounded = until != null && current.name().equals(until.name());
    long limit = bounded ? requireNonNull(until).offset() : Long.MAX_VALUE;
    boolean cutShort = lines == null;
    try {
      if (lines != null && lines.read(limit, receiver)) {
        position = lines.position();
        return true;
      }
    } catch (EOFException e) {
      cutShort = true;
    }
    EventFile now = current.refresh();
    if (!now.equals(current) && !bounded) {
      // The file has changed, perhaps after the last read, so it is read on.
      digestAtEnd = current.sampleDigest();
      upcoming.addFirst(now);
      return true;
    }
    finish(current, cutShort, bounded || upcoming.isEmpty(), receiver);
    return !bounded;
  }

  private void finish(
      EventFile current, boolean cutShort, boolean isLast, Consumer<LogRecord> receiver)
      throws IOException {
    if (cutShort && !isLast) {
      throw damaged("is cut short");
    }
    if (lines != null && !cutShort) {
      lines.finish(isLast, receiver);
      position = lines.position();
    }
    digestAtEnd = current.sampleDigest();
    unfinished = cutShort || (lines != null && lines.hasPartOfALine());
    if (unfinished) {
      if (until != null) {
        LOG.warn(
            "{} ends in the middle of line {}, which is left for the next sync.",
            current.path(),
            position.lines() + 1);
      } else {
        log.waitsForRest(current, position);
      }
    } else if (position.offset() == current.size() || current.isGzip()) {
      log.finished(current, digestAtEnd, position);
      receiver.accept(new FilePosition.Line(null, position.lines(), position.atEnd()));
    }
  }

  private FirnException damaged(String how) {
    return new FirnException.NeedsDecision(
        "The gzip file %s %s after line %d. Replace it with a whole one that starts alike, and sync again."
            .formatted(position.name(), how, position.lines()));
  }

  private void closeFile() throws IOException {
    LineSplitter open = lines;
    lines = null;
    if (open != null) {
      open.close();
    }
  }
}
