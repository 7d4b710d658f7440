package dev.firn.events.internal.file;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.events.log.RecordLog;
import dev.firn.source.support.JsonTrees;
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
 * <p>A position names one file, and has a checksum of its bytes so far. For each file before that
 * one, the checkpoint's note has a short digest of its name, its size and both ends. An earlier
 * file whose digest is not in the note came late or has changed, which is a gap. A file of the note
 * that is gone only moves the log's start. As a digest only samples its file, the note also has
 * each file's full checksum, which is checked when the file's time shows that it has been written
 * again.
 */
public final class FileLog implements LineLog {
  private static final Logger LOG = LoggerFactory.getLogger(FileLog.class);
  private static final int DIGEST_CHARS = 8;
  private static final String IF_CORRECTED =
      ". If a bad line was corrected, a recopy mends the tables with a key. But an append table, or"
          + " one without a key, that has read past the line would get events twice: for those, put"
          + " the file back as it was, add on-bad-event: dead-letter under source, and send the"
          + " right event in a new file";

  /** Work on the file system. */
  @FunctionalInterface
  interface FileAction<T> {
    T run() throws IOException;
  }

  private final Path root;

  /** The files that have been read to their end, as they were then. */
  private final NavigableMap<String, EventFile> read = new TreeMap<>(FilePosition.NAME_ORDER);

  private final Map<String, String> digests = new HashMap<>();

  /** The checksums of the whole files, by digest. The first release stored none. */
  private final Map<String, String> checksums = new HashMap<>();

  /** When the latest of the note's files was written, in microseconds since 1970. */
  private long storedModifiedMicros;

  /** The gzip file whose end was last reached, and its length inside. */
  private @Nullable EventFile measured;

  private long measuredLength;

  /** The last file while it ends in the middle of a line, and the length of its whole lines. */
  private @Nullable EventFile unfinished;

  private long wholeLength;

  /** The digests of the restored note, until they have been matched with the files. */
  private @Nullable List<String> storedDigests;

  private FilePosition start = FilePosition.START;
  private FilePosition furthest = FilePosition.START;

  /**
   * The start of the first file that differed at the last gap. Those before it need no rereading.
   */
  private FilePosition firstDiffering = FilePosition.START;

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
  public List<String> identities() {
    return access(() -> FileIdentity.of(root));
  }

  @Override
  public synchronized void restore(String checkpoint, JsonNode note) {
    storedDigests = split(note.path("read").asText());
    List<String> sums = split(note.path("checksums").asText());
    checksums.clear();
    for (int i = 0; i < sums.size(); i++) {
      checksums.put(storedDigests.get(i), sums.get(i));
    }
    storedModifiedMicros = note.path("written").asLong();
    start = FilePosition.parse(note.path("start").asText());
    firstDiffering = FilePosition.parse(note.path("differing").asText());
    lost = note.path("lost").asBoolean();

    read.clear();
    digests.clear();
  }

  @Override
  public synchronized void addTablePosition(String position) {
    furthest = furthest.max(FilePosition.parse(position));
  }

  /** After a late file the log still counts as whole, as all files are there to be read again. */
  @Override
  public synchronized String restart() {
    lost |= !intact;
    start = FilePosition.START;
    storedDigests = null;
    read.clear();
    digests.clear();
    checksums.clear();
    return start.toString();
  }

  @Override
  public synchronized JsonNode note(String checkpoint) {
    Map<String, EventFile> before = read.headMap(FilePosition.parse(checkpoint).name());
    List<String> ofEarlier = before.keySet().stream().map(digests::get).toList();
    return JsonTrees.object()
        .put("start", start.toString())
        .put("differing", firstDiffering.toString())
        .put("lost", lost)
        .put("read", String.join("", ofEarlier))
        .put("checksums", ofEarlier.stream().map(checksums::get).collect(joining()))
        .put(
            "written", before.values().stream().mapToLong(FileLog::modifiedMicros).max().orElse(0));
  }

  @Override
  public synchronized RecordLog.State state(String checkpoint) {
    FilePosition position = FilePosition.parse(checkpoint);
    return access(
        () -> {
          List<EventFile> files = EventFile.list(root);
          Optional<String> broken =
              storedDigests == null
                  ? compare(position, files)
                  : matchStoredFiles(position, files, storedDigests);
          long bytes = 0;
          for (EventFile file : files) {
            if (file.isAtOrAfter(position)) {
              long done = file.name().equals(position.name()) ? position.offset() : 0;
              bytes += Math.max(0, file.size() - done);
            }
          }
          return new RecordLog.State(
              start.toString(), end(position, files, true).toString(), bytes, broken);
        });
  }

  @Override
  public synchronized String end(String checkpoint) {
    return access(
        () ->
            end(FilePosition.parse(checkpoint).max(firstDiffering), EventFile.list(root), false)
                .toString());
  }

  @Override
  public synchronized boolean isWhole(String checkpoint) {
    return !lost;
  }

  @Override
  public synchronized String resume(String position, String checkpoint) {
    FilePosition own = FilePosition.parse(position);
    boolean beforeChange =
        own.compareTo(firstDiffering) < 0
            || (own.name().equals(firstDiffering.name()) && access(() -> isUnchangedUpTo(own)));
    return start.max(beforeChange ? own : firstDiffering).toString();
  }

  /** A file that was removed half read has nothing to be read again. */
  @Override
  public synchronized boolean rewinds(String position) {
    FilePosition own = FilePosition.parse(position);
    FilePosition from = FilePosition.parse(resume(position, position));
    return from.compareTo(own) < 0
        && access(this::list).stream()
            .filter(file -> file.isAtOrAfter(from))
            .anyMatch(file -> FilePosition.startOf(file.name()).compareTo(own) < 0);
  }

  @Override
  public Reader read(String from, @Nullable String until) {
    return new FileLogReader(
        this, FilePosition.parse(from), until == null ? null : FilePosition.parse(until));
  }

  List<EventFile> list() throws IOException {
    return EventFile.list(root);
  }

  /** Records that a file has been read to its end, which is that position. */
  synchronized void finished(EventFile file, String digest, FilePosition end) {
    checksums.put(digest, HexFormat.of().toHexDigits(end.checksum()));
    read.put(file.name(), file);
    digests.put(file.name(), digest);
    unfinished = file.equals(unfinished) ? null : unfinished;
    measured = file;
    measuredLength = end.offset();
  }

  /** Records that a file has no whole line after a position, so that the log ends there for now. */
  synchronized void waitsForRest(EventFile file, FilePosition end) {
    unfinished = file;
    wholeLength = end.offset();
  }

  <T> T access(FileAction<T> work) {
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
  private Optional<String> matchStoredFiles(
      FilePosition position, List<EventFile> files, List<String> known) throws IOException {
    Set<String> all = new HashSet<>(known);
    Map<String, EventFile> byDigest = new HashMap<>();
    List<EventFile> unknown = new ArrayList<>();
    for (EventFile file : before(position, files)) {
      String digest = file.sampleDigest();
      if (all.contains(digest)
          && ((modifiedMicros(file) <= storedModifiedMicros && checksums.containsKey(digest))
              || hasSameContent(file, digest))) {
        byDigest.put(digest, file);
      } else {
        unknown.add(file);
      }
    }
    EventFile next =
        files.stream().filter(file -> file.isAtOrAfter(position)).findFirst().orElse(null);
    boolean present = next != null && next.name().equals(position.name());
    boolean alike = next != null && position.offset() > 0 && next.hasPrefix(position);
    FilePosition first =
        FilePosition.startOf(unknown.isEmpty() ? position.name() : unknown.get(0).name());
    intact = byDigest.size() == all.size() && (position.offset() == 0 || (present && alike));
    if (position.offset() > 0 && present != alike) {
      firstDiffering = first;
      return Optional.of(
          present
              ? replaced(position)
              : "%s has been renamed to %s, and would be read twice. Give it its name back"
                  .formatted(position.name(), requireNonNull(next).name()));
    }
    EventFile ahead =
        files.stream().filter(file -> file.name().equals(furthest.name())).findAny().orElse(null);
    if (furthest.compareTo(position) > 0 && (ahead == null || !ahead.hasPrefix(furthest))) {
      intact = false;
      firstDiffering = unknown.isEmpty() ? FilePosition.startOf(furthest.name()) : first;
      return Optional.of(replaced(furthest));
    }
    if (!unknown.isEmpty()) {
      firstDiffering = first;
      return Optional.of(lateOrChanged(unknown.get(0), position));
    }
    boolean afterLoss = false;
    for (String digest : known) {
      EventFile file = byDigest.get(digest);
      if (file != null) {
        read.put(file.name(), file);
        digests.put(file.name(), digest);
        if (afterLoss) {
          markLostUpTo(FilePosition.startOf(file.name()));
        }
      }
      afterLoss = file == null;
    }
    if (afterLoss) {
      markLostUpTo(FilePosition.startOf(position.name()));
    }
    storedDigests = null;
    return compare(position, files);
  }

  /** Compares the files with what this process knows of them. */
  private Optional<String> compare(FilePosition position, List<EventFile> files)
      throws IOException {
    Set<String> names = files.stream().map(EventFile::name).collect(Collectors.toSet());
    for (EventFile file : before(position, files)) {
      String digest = digests.get(file.name());
      if (!file.equals(read.get(file.name()))
          && !(digest != null
              && digest.equals(file.sampleDigest())
              && hasSameContent(file, digest))) {
        intact =
            !read.containsKey(file.name())
                && names.containsAll(read.keySet())
                && names.contains(position.name());
        firstDiffering = FilePosition.startOf(file.name());
        return Optional.of(lateOrChanged(file, position));
      }
      read.put(file.name(), file);
    }
    for (String name : List.copyOf(read.headMap(position.name()).keySet())) {
      if (!names.contains(name)) {
        markLostUpTo(
            FilePosition.startOf(
                Objects.requireNonNullElse(read.higherKey(name), position.name())));
        read.remove(name);
        checksums.remove(digests.remove(name));
      }
    }
    if (position.offset() > 0
        && !names.contains(position.name())
        && start.compareTo(position) < 0) {
      if (!position.ended()) {
        firstDiffering = FilePosition.startOf(position.name());
        intact = false;
        return Optional.of(position.name() + " was removed before it had been read to its end");
      }
      LOG.info(
          "{} is gone. It had been read to the end that it had then, line {}.",
          position.name(),
          position.lines());
      markLostUpTo(position);
    }
    return Optional.empty();
  }

  private boolean isUnchangedUpTo(FilePosition position) throws IOException {
    for (EventFile file : list()) {
      if (file.name().equals(position.name())) {
        return file.hasPrefix(position);
      }
    }
    return false;
  }

  /** Reads the whole file. If no checksum is known for it, this one counts from now on. */
  private boolean hasSameContent(EventFile file, String digest) throws IOException {
    String checksum = file.checksum();
    return !checksum.isEmpty()
        && checksum.equals(checksums.computeIfAbsent(digest, unused -> checksum));
  }

  private static List<String> split(String joined) {
    return IntStream.range(0, joined.length() / DIGEST_CHARS)
        .mapToObj(i -> joined.substring(i * DIGEST_CHARS, (i + 1) * DIGEST_CHARS))
        .toList();
  }

  private static long modifiedMicros(EventFile file) {
    return file.modified().to(TimeUnit.MICROSECONDS);
  }

  private static List<EventFile> before(FilePosition position, List<EventFile> files) {
    return files.stream().filter(file -> file.size() > 0 && !file.isAtOrAfter(position)).toList();
  }

  private static String replaced(FilePosition position) {
    return "%s no longer starts with the %d lines that were read from it"
            .formatted(position.name(), position.lines())
        + IF_CORRECTED;
  }

  private static String lateOrChanged(EventFile file, FilePosition position) {
    return "%s, which sorts before %s, came late or has changed since it was read. To have only a late file read, give it a name that sorts last"
            .formatted(file.name(), position.name())
        + IF_CORRECTED;
  }

  private void markLostUpTo(FilePosition upTo) {
    start = start.max(upTo);
    lost = true;
  }

  /** The length of a gzip file is known only once it has been read. */
  private FilePosition end(FilePosition position, List<EventFile> files, boolean asRead)
      throws IOException {
    for (int i = files.size() - 1; i >= 0; i--) {
      EventFile file = files.get(i);
      long length = file.isGzip() ? Long.MAX_VALUE : file.size();
      boolean hasLines = file.size() > 0;
      if (asRead && file.equals(unfinished)) {
        length = wholeLength;
        hasLines = length > 0;
      } else if (asRead && file.equals(measured)) {
        length = measuredLength;
      }
      if (hasLines) {
        return position.max(FilePosition.bound(file.name(), length));
      }
    }
    return position;
  }
}
