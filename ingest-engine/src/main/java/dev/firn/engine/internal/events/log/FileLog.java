package dev.firn.engine.internal.events.log;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.Failures;
import dev.firn.engine.internal.source.Json;
import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A file, or the files of a folder in the order of their names, as one log.
 *
 * <p>A position names one file and vouches, by a checksum, for its bytes so far. For the files
 * before that one, the checkpoint's note has a short print each. A file there whose print is not in
 * the note came late or has changed, which is a gap. A print whose file is gone only moves the
 * log's start. A print samples its file, so the note also has each file's checksum, which is
 * checked when the file's time shows that it has been written again.
 */
public final class FileLog implements RecordLog {
  private static final Logger LOG = LoggerFactory.getLogger(FileLog.class);
  private static final int PRINT_CHARS = 8;

  /** Work on the file system. */
  @FunctionalInterface
  interface Access<T> {
    T run() throws IOException;
  }

  private final Path root;

  /** The files that have been read to their end, as they were then. */
  private final NavigableMap<String, EventFile> read = new TreeMap<>(FilePosition.NAMES);

  private final Map<String, String> prints = new HashMap<>();

  /** The checksums of the whole files, by print. The first release noted none. */
  private final Map<String, String> checksums = new HashMap<>();

  /** When the latest of the note's files was written, in microseconds since 1970. */
  private long notedWritten;

  /** The gzip file whose end was last reached, and its length inside. */
  private @Nullable EventFile measured;

  private long measuredLength;

  /** The prints of the note, until they have been found among the files. */
  private @Nullable List<String> noted;

  private FilePosition start = FilePosition.START;
  private FilePosition furthest = FilePosition.START;

  /**
   * The start of the first file that differed at the last gap. Those before it need no rereading.
   */
  private FilePosition differing = FilePosition.START;

  private boolean lost;

  /** Whether, at the last gap that was found, every file that had been read was as it was then. */
  private boolean intact = true;

  public FileLog(Path root) {
    if (!Files.exists(root)) {
      throw new FirnException.BadSettings(
          "There is no file or folder " + root + ", which source.path names.");
    }
    this.root = root;
  }

  @Override
  public String kind() {
    return "files";
  }

  @Override
  public Cursor cursor(String position) {
    return FilePosition.cursor(position);
  }

  @Override
  public boolean covers(String position, String other) {
    return FilePosition.covers(position, other);
  }

  @Override
  public synchronized void restore(String checkpoint, JsonNode note) {
    String all = note.path("read").asText();
    noted =
        IntStream.range(0, all.length() / PRINT_CHARS)
            .mapToObj(i -> all.substring(i * PRINT_CHARS, (i + 1) * PRINT_CHARS))
            .toList();
    String sums = note.path("checksums").asText();
    checksums.clear();
    for (int i = 0; i < sums.length() / PRINT_CHARS; i++) {
      checksums.put(noted.get(i), sums.substring(i * PRINT_CHARS, (i + 1) * PRINT_CHARS));
    }
    notedWritten = note.path("written").asLong();
    start = FilePosition.parse(note.path("start").asText());
    differing = FilePosition.parse(note.path("differing").asText());
    lost = note.path("lost").asBoolean();

    read.clear();
    prints.clear();
  }

  @Override
  public synchronized void notice(String position) {
    furthest = furthest.orLater(FilePosition.parse(position));
  }

  /** A file that came late costs nothing: all that were read are still there to be read again. */
  @Override
  public synchronized String restart() {
    lost |= !intact;
    start = FilePosition.START;
    noted = null;
    read.clear();
    prints.clear();
    checksums.clear();
    return start.toString();
  }

  @Override
  public synchronized JsonNode note(String checkpoint) {
    Map<String, EventFile> before = read.headMap(FilePosition.parse(checkpoint).name());
    List<String> printed = before.keySet().stream().map(prints::get).toList();
    return Json.object()
        .put("start", start.toString())
        .put("differing", differing.toString())
        .put("lost", lost)
        .put("read", String.join("", printed))
        .put("checksums", printed.stream().map(checksums::get).collect(joining()))
        .put("written", before.values().stream().mapToLong(FileLog::written).max().orElse(0));
  }

  @Override
  public synchronized RecordLog.State state(String checkpoint) {
    FilePosition position = FilePosition.parse(checkpoint);
    return access(
        () -> {
          List<EventFile> files = EventFile.list(root);
          Optional<String> broken =
              noted == null ? compare(position, files) : recognise(position, files, noted);
          long bytes =
              files.stream()
                  .filter(file -> FilePosition.NAMES.compare(file.name(), position.name()) >= 0)
                  .mapToLong(
                      file ->
                          Math.max(
                              0,
                              file.size()
                                  - (file.name().equals(position.name()) ? position.offset() : 0)))
                  .sum();
          return new RecordLog.State(
              start.toString(), end(position, files, measured).toString(), bytes, broken);
        });
  }

  @Override
  public synchronized String end(String checkpoint) {
    return access(
        () ->
            end(FilePosition.parse(checkpoint).orLater(differing), EventFile.list(root), null)
                .toString());
  }

  @Override
  public synchronized boolean isWhole(String checkpoint) {
    return !lost;
  }

  @Override
  public synchronized String resume(String position, String checkpoint) {
    FilePosition own = FilePosition.parse(position);
    return start.orLater(own.compareTo(differing) < 0 ? own : differing).toString();
  }

  /** A file that was removed half read has nothing to be read again. */
  @Override
  public synchronized boolean rewinds(String position) {
    FilePosition own = FilePosition.parse(position);
    FilePosition from = FilePosition.parse(resume(position, position));
    return from.compareTo(own) < 0
        && access(this::list).stream()
            .map(EventFile::name)
            .anyMatch(
                name ->
                    FilePosition.NAMES.compare(name, from.name()) >= 0
                        && FilePosition.startOf(name).compareTo(own) < 0);
  }

  @Override
  public Reader read(String from, @Nullable String until) {
    return new FileReading(
        this, FilePosition.parse(from), until == null ? null : FilePosition.parse(until));
  }

  List<EventFile> list() throws IOException {
    return EventFile.list(root);
  }

  /** Notes that a file has been read to its end, which is that position. */
  synchronized void finished(EventFile file, String print, FilePosition end) {
    checksums.put(print, HexFormat.of().toHexDigits(end.checksum()));
    read.put(file.name(), file);
    prints.put(file.name(), print);
    measured = file;
    measuredLength = end.offset();
  }

  <T> T access(Access<T> work) {
    try {
      return work.run();
    } catch (IOException e) {
      throw new FirnException.OutsideFailure(
          "Reading %s failed: %s. Nothing is lost; try again."
              .formatted(root, Failures.describe(e)),
          e);
    }
  }

  /** Finds the files of a restored note, and reads the position's own up to there. */
  private Optional<String> recognise(
      FilePosition position, List<EventFile> files, List<String> known) throws IOException {
    Set<String> all = new HashSet<>(known);
    Map<String, EventFile> byPrint = new HashMap<>();
    List<EventFile> strangers = new ArrayList<>();
    for (EventFile file : before(position, files)) {
      String print = file.print();
      if (all.contains(print)
          && ((written(file) <= notedWritten && checksums.containsKey(print))
              || hasSameContent(file, print))) {
        byPrint.put(print, file);
      } else {
        strangers.add(file);
      }
    }
    EventFile next =
        files.stream()
            .filter(file -> FilePosition.NAMES.compare(file.name(), position.name()) >= 0)
            .findFirst()
            .orElse(null);
    boolean present = next != null && next.name().equals(position.name());
    boolean alike = next != null && position.offset() > 0 && next.startsAs(position);
    FilePosition first =
        FilePosition.startOf(strangers.isEmpty() ? position.name() : strangers.get(0).name());
    intact = byPrint.size() == all.size() && (position.offset() == 0 || (present && alike));
    if (position.offset() > 0 && present != alike) {
      differing = first;
      return Optional.of(
          present
              ? replaced(position)
              : "%s has been renamed to %s, and would be read twice. Give it its name back"
                  .formatted(position.name(), requireNonNull(next).name()));
    }
    EventFile ahead =
        files.stream().filter(file -> file.name().equals(furthest.name())).findAny().orElse(null);
    if (furthest.compareTo(position) > 0 && (ahead == null || !ahead.startsAs(furthest))) {
      intact = false;
      differing = strangers.isEmpty() ? FilePosition.startOf(furthest.name()) : first;
      return Optional.of(replaced(furthest));
    }
    if (!strangers.isEmpty()) {
      differing = first;
      return Optional.of(stranger(strangers.get(0), position));
    }
    boolean afterLoss = false;
    for (String print : known) {
      EventFile file = byPrint.get(print);
      if (file != null) {
        read.put(file.name(), file);
        prints.put(file.name(), print);
        if (afterLoss) {
          lose(FilePosition.startOf(file.name()));
        }
      }
      afterLoss = file == null;
    }
    if (afterLoss) {
      lose(FilePosition.startOf(position.name()));
    }
    noted = null;
    return compare(position, files);
  }

  /** Compares the files with what this process knows of them. */
  private Optional<String> compare(FilePosition position, List<EventFile> files)
      throws IOException {
    Set<String> names = files.stream().map(EventFile::name).collect(Collectors.toSet());
    for (EventFile file : before(position, files)) {
      String print = prints.get(file.name());
      if (!file.equals(read.get(file.name()))
          && !(print != null && print.equals(file.print()) && hasSameContent(file, print))) {
        intact =
            !read.containsKey(file.name())
                && names.containsAll(read.keySet())
                && names.contains(position.name());
        differing = FilePosition.startOf(file.name());
        return Optional.of(stranger(file, position));
      }
      read.put(file.name(), file);
    }
    for (String name : List.copyOf(read.headMap(position.name()).keySet())) {
      if (!names.contains(name)) {
        lose(
            FilePosition.startOf(
                Objects.requireNonNullElse(read.higherKey(name), position.name())));
        read.remove(name);
        checksums.remove(prints.remove(name));
      }
    }
    if (position.offset() > 0
        && !names.contains(position.name())
        && start.compareTo(position) < 0) {
      if (!position.ended()) {
        differing = FilePosition.startOf(position.name());
        intact = false;
        return Optional.of(position.name() + " was removed before it had been read to its end");
      }
      LOG.info(
          "{} is gone. It had been read to the end that it had then, line {}.",
          position.name(),
          position.lines());
      lose(position);
    }
    return Optional.empty();
  }

  /** Reads the whole file. If no checksum is known for it, this one counts from now on. */
  private boolean hasSameContent(EventFile file, String print) throws IOException {
    String checksum = file.checksum();
    return !checksum.isEmpty()
        && checksum.equals(checksums.computeIfAbsent(print, unused -> checksum));
  }

  private static long written(EventFile file) {
    return file.modified().to(TimeUnit.MICROSECONDS);
  }

  private static List<EventFile> before(FilePosition position, List<EventFile> files) {
    return files.stream()
        .filter(
            file -> file.size() > 0 && FilePosition.NAMES.compare(file.name(), position.name()) < 0)
        .toList();
  }

  private static String replaced(FilePosition position) {
    return "%s no longer starts with the %d lines that were read from it"
        .formatted(position.name(), position.lines());
  }

  private static String stranger(EventFile file, FilePosition position) {
    return "%s, which sorts before %s, came late or has changed since it was read. To have only a late file read, give it a name that sorts last"
        .formatted(file.name(), position.name());
  }

  private void lose(FilePosition upTo) {
    start = start.orLater(upTo);
    lost = true;
  }

  /** The length of a gzip file is known only once it has been read. */
  private FilePosition end(FilePosition position, List<EventFile> files, @Nullable EventFile known)
      throws IOException {
    for (int i = files.size() - 1; i >= 0; i--) {
      EventFile file = files.get(i);
      if (file.size() > 0) {
        long length =
            file.equals(known) ? measuredLength : file.isGzip() ? Long.MAX_VALUE : file.size();
        return position.orLater(FilePosition.bound(file.name(), length));
      }
    }
    return position;
  }
}
