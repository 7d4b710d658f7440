package dev.firn.events.internal.file;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.events.format.RawMessage;
import dev.firn.events.log.LogRecord;
import dev.firn.events.log.RecordLog;
import dev.firn.source.support.JsonTrees;
import java.io.IOException;
import java.io.Reader;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Standard input. Each input is a file of its own, named by its number and a checksum of its first
 * line. One that starts with all that was taken from the last is that one again, and goes on from
 * there.
 */
public final class StdinLog implements LineLog {
  private static final Logger LOG = LoggerFactory.getLogger(StdinLog.class);
  private static final Pattern NAME = Pattern.compile("stdin-(\\d+)-(\\p{XDigit}+)");
  private static final FilePosition NO_END = FilePosition.bound("~", 0);

  private final Path folder;
  private FilePosition start = FilePosition.START;
  private FilePosition latest = FilePosition.START;
  private @Nullable String name;
  private @Nullable StdinSpool spool;

  /** The input is spooled to a file in the folder. */
  public StdinLog(Path folder) {
    this.folder = folder;
  }

  @Override
  public String kind() {
    return "standard input";
  }

  @Override
  public synchronized void restore(String checkpoint, JsonNode note) {
    start = FilePosition.parse(checkpoint);
    latest = start;
  }

  @Override
  public synchronized String restart() {
    return start.toString();
  }

  @Override
  public JsonNode note(String checkpoint) {
    return JsonTrees.object();
  }

  @Override
  public synchronized RecordLog.State state(String checkpoint) {
    FilePosition position = FilePosition.parse(checkpoint);
    FilePosition end =
        name == null || spool == null
            ? position
            : position.max(FilePosition.bound(name, spool.size()));
    return new RecordLog.State(
        start.toString(),
        end.toString(),
        end.offset() - (end.name().equals(position.name()) ? position.offset() : 0),
        Optional.empty());
  }

  @Override
  public String end(String checkpoint) {
    return NO_END.toString();
  }

  @Override
  public synchronized boolean isWhole(String checkpoint) {
    return start.equals(FilePosition.START);
  }

  @Override
  public synchronized String resume(String position, String checkpoint) {
    return start.toString();
  }

  @Override
  public synchronized void addTablePosition(String position) {
    latest = latest.max(FilePosition.parse(position));
  }

  @Override
  public boolean canBeSampled() {
    return false;
  }

  @Override
  public Reader read(String from, @Nullable String until) {
    return new Reader() {
      private @Nullable LineSplitter lines;

      @Override
      public boolean poll(Duration wait, Consumer<LogRecord> receiver) {
        try {
          StdinSpool input = spool();
          boolean ended = input.hasEnded();
          lines = lines != null ? lines : open(input, ended, FilePosition.parse(from));
          if (lines != null && lines.read(Long.MAX_VALUE, receiver)) {
            return true;
          }
          if (ended && lines != null) {
            lines.finish(false, receiver);
          }
          if (ended && until != null) {
            // An input that is empty, or shorter than the last, must not leave the stream behind.
            receiver.accept(
                new FilePosition.Line(
                    null, 0, lines == null ? latest() : latest().max(lines.position())));
            return false;
          }
          LockSupport.parkNanos(wait.toNanos());
          return true;
        } catch (IOException e) {
          throw new FirnException.OutsideFailure(
              "Reading standard input failed: %s. Give the same input again to go on."
                  .formatted(Failures.describe(e)),
              e);
        }
      }

      @Override
      public void close() {}
    };
  }

  private synchronized FilePosition latest() {
    return latest;
  }

  private synchronized StdinSpool spool() throws IOException {
    spool = StdinSpool.ofStandardInput(folder);
    return spool;
  }

  /** Returns null until there is enough input to tell which it is. */
  private synchronized @Nullable LineSplitter open(
      StdinSpool input, boolean ended, FilePosition from) throws IOException {
    name = name != null ? name : identify(input, ended);
    if (name == null) {
      return null;
    }
    LineSplitter lines = new LineSplitter(name, input.open());
    if (from.name().equals(name) && !lines.skipTo(from)) {
      throw new IOException("it is not what was read before");
    }
    return lines;
  }

  private @Nullable String identify(StdinSpool input, boolean ended) throws IOException {
    List<LogRecord> first = new ArrayList<>();
    LineSplitter head = new LineSplitter("", input.open());
    boolean more = true;
    while (first.isEmpty() && more) {
      more = head.read(Long.MAX_VALUE, first::add);
    }
    if (first.isEmpty() && ended) {
      head.finish(false, first::add);
    }
    if (first.isEmpty()) {
      return null;
    }
    RawMessage line = requireNonNull(first.get(0).message());
    CRC32C checksum = new CRC32C();
    checksum.update(line.bytes(), line.from(), line.length());
    String digest = Long.toHexString(checksum.getValue());
    Matcher last = NAME.matcher(latest.name());
    if (last.matches() && last.group(2).equals(digest)) {
      if (input.size() < latest.offset() && !ended) {
        return null;
      }
      if (new LineSplitter("", input.open()).skipTo(latest)) {
        LOG.info(
            "Standard input starts as it did last time. Going on after line {}.", latest.lines());
        return latest.name();
      }
    }
    return "stdin-%s-%s".formatted(last.matches() ? Long.parseLong(last.group(1)) + 1 : 1, digest);
  }
}
