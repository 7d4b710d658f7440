package dev.firn.writer.maintenance;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.writer.internal.files.ReferencedFiles;
import dev.firn.writer.internal.files.UncommittedFiles;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;
import java.util.zip.ZipException;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotParser;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.SupportsBulkOperations;

/**
 * The queue of snapshots that a table no longer lists, and whose files stay a while for the queries
 * that have started on them. It is all in the lake, so any process can go on with it, and none has
 * to list a folder.
 *
 * <p>A table property has an entry for each {@link SnapshotBatch}, which goes through three states.
 * First its <i>snapshots file</i> holds the batch; that is written before the commit that removes
 * them. Then its <i>list</i> names the files that only the batch has, and the manifests among them
 * are deleted. At last the other files are deleted too. Each step ends by deleting the file of the
 * state before, so one that was interrupted is simply made again. If such a file cannot be deleted
 * although others can, an empty <i>done file</i> ends the entry in its place.
 *
 * <p>Both steps are due after the grace period. The first is due sooner on a table that commits
 * more than once a second, which bounds its metadata folder. A query reads manifests only to plan.
 */
public final class RetiredSnapshots {
  public static final String PROPERTY = "firn.retired-snapshots";

  static final Duration GRACE_PERIOD = Duration.ofHours(1);
  static final Duration MIN_MANIFEST_GRACE_PERIOD = Duration.ofMinutes(1);
  static final int MANIFEST_GRACE_COMMITS = 3000;

  /** This long after the grace period, a file that resists is left to the removal of orphans. */
  private static final Duration RETRY_PERIOD = Duration.ofHours(1);

  /** Beyond this many, the files of the oldest entries are left to the removal of orphans. */
  private static final int MAX_ENTRIES = 4000;

  /** Between the records of a file. Unlike a line break, it is in no location. */
  private static final String SEPARATOR = "\0";

  private static final String REMOVED = "removed ";
  private static final String NEIGHBOUR = "neighbour ";
  private static final String STATISTICS = "statistics ";

  /** A batch's id, and the time and the table's last sequence number at its removal. */
  record Entry(String id, long millis, long sequence) {
    private static Entry parse(String text) {
      String[] parts = text.split(":", -1);
      return new Entry(parts[0], Long.parseLong(parts[1]), Long.parseLong(parts[2]));
    }

    private String text() {
      return id + ":" + millis + ":" + sequence;
    }
  }

  private final TableMetadata table;
  private final FileIO io;
  private final List<Entry> entries;

  RetiredSnapshots(TableMetadata table, FileIO io) {
    this.table = table;
    this.io = io;
    this.entries =
        Stream.ofNullable(table.properties().get(PROPERTY))
            .flatMap(text -> Arrays.stream(text.split(",", -1)))
            .map(Entry::parse)
            .toList();
  }

  /** Deletes the files of all of a table's retired snapshots now. The entries can then go. */
  public static void deleteAllFiles(TableMetadata table, FileIO io) {
    RetiredSnapshots retired = new RetiredSnapshots(table, io);
    for (Entry entry : retired.entries) {
      if (retired.exists(retired.snapshotsFile(entry))) {
        retired.deleteManifests(entry, true);
      }
      if (retired.exists(retired.listFile(entry))) {
        retired.deleteRest(entry, true);
      }
    }
  }

  static String toProperty(List<Entry> entries) {
    return entries.stream()
        .skip(Math.max(0, entries.size() - MAX_ENTRIES))
        .map(Entry::text)
        .collect(Collectors.joining(","));
  }

  /** The oldest first. */
  List<Entry> entries() {
    return entries;
  }

  /**
   * The entries without those that are done. Only those that are due cost a request. This runs on
   * the writer's thread, so it never fails: {@link #deleteDue} meets the same trouble, and reports
   * it.
   */
  List<Entry> unfinished(long now, long graceMillis) {
    int done = 0;
    boolean keepsFiles = false;
    while (done < entries.size() && now - entries.get(done).millis >= graceMillis) {
      Entry entry = entries.get(done);
      try {
        if (!keepsFiles
            && (exists(snapshotsFile(entry)) || exists(listFile(entry)))
            && (insists(entry, now, graceMillis) || !exists(doneFile(entry)))) {
          keepsFiles = isDeletionIgnored(entry);
          if (!keepsFiles) {
            break;
          }
        }
      } catch (RuntimeException notDone) {
        break;
      }
      done++;
    }
    return entries.subList(done, entries.size());
  }

  boolean areManifestsDue(Entry entry, long now, long graceMillis) {
    long age = now - entry.millis;
    return age >= graceMillis
        || (age >= MIN_MANIFEST_GRACE_PERIOD.toMillis()
            && table.lastSequenceNumber() - entry.sequence >= MANIFEST_GRACE_COMMITS);
  }

  /** Stores a batch, and returns the entry for the commit that removes its snapshots. */
  Entry store(SnapshotBatch batch, long now) {
    String id = Long.toString(ThreadLocalRandom.current().nextLong(1L << 40), Character.MAX_RADIX);
    Entry entry = new Entry(id, now, table.lastSequenceNumber());
    List<String> records = new ArrayList<>();
    batch
        .removed()
        .forEach(snapshot -> records.add(REMOVED + SnapshotParser.toJson(snapshot, false)));
    batch
        .neighbours()
        .forEach(snapshot -> records.add(NEIGHBOUR + SnapshotParser.toJson(snapshot, false)));
    batch.statistics().forEach(location -> records.add(STATISTICS + location));
    write(snapshotsFile(entry), records);
    return entry;
  }

  /** Forgets a stored batch whose commit was refused. */
  void discard(Entry entry) {
    UncommittedFiles.delete(io, snapshotsFile(entry));
  }

  /** Takes the steps that are due, at least one, until it is told to stop. */
  void deleteDue(long now, long graceMillis, BooleanSupplier stop) {
    int due = 0;
    while (due < entries.size() && areManifestsDue(entries.get(due), now, graceMillis)) {
      due++;
    }
    // The first step is taken in order, so the search for where it stands can start at the end.
    int listed = due;
    while (listed > 0 && exists(snapshotsFile(entries.get(listed - 1)))) {
      listed--;
    }
    for (int i = 0; i < due; i++) {
      Entry entry = entries.get(i);
      boolean over = now - entry.millis >= graceMillis;
      boolean worked = i >= listed || (over && exists(snapshotsFile(entry)));
      boolean insists = insists(entry, now, graceMillis);
      boolean ended = !worked || deleteManifests(entry, insists);
      if (over && exists(listFile(entry))) {
        worked = true;
        ended &= deleteRest(entry, insists);
      }
      if (!ended) {
        write(doneFile(entry), List.of());
      }
      if (worked && stop.getAsBoolean()) {
        return;
      }
    }
  }

  /** The names of the files that are still to stay, with those of the queue itself. */
  Set<String> fileNames() {
    Set<String> names = new HashSet<>();
    ReferencedFiles referenced = new ReferencedFiles(table, io);
    for (Entry entry : entries) {
      List<String> files = new ArrayList<>(List.of(snapshotsFile(entry), listFile(entry)));
      Optional<SnapshotBatch> batch = readBatch(entry);
      batch.ifPresent(found -> files.addAll(referenced.addWhatIsLeft(found.removed())));
      batch.ifPresent(found -> files.addAll(found.statistics()));
      read(listFile(entry)).ifPresent(files::addAll);
      files.forEach(location -> names.add(ReferencedFiles.fileName(location)));
    }
    return names;
  }

  /**
   * Whether the first step, which has begun, cannot end because the store takes no deletes. Such a
   * store removes unused files by itself, as S3 Tables does.
   */
  private boolean isDeletionIgnored(Entry entry) {
    if (!exists(snapshotsFile(entry)) || !exists(listFile(entry))) {
      return false;
    }
    deleteManifests(entry, true);
    return exists(snapshotsFile(entry));
  }

  private static boolean insists(Entry entry, long now, long graceMillis) {
    return now - entry.millis < graceMillis + RETRY_PERIOD.toMillis();
  }

  /** Takes the first step. Returns as {@link #deleteThenEnd} does. */
  private boolean deleteManifests(Entry entry, boolean insists) {
    List<String> files = read(listFile(entry)).orElse(null);
    if (files == null) {
      SnapshotBatch batch = readBatch(entry).orElse(null);
      files = batch == null ? List.of() : List.copyOf(batch.unusedFiles(table, io));
      if (batch != null) {
        write(listFile(entry), files);
      }
    }
    return deleteThenEnd(
        files.stream().filter(RetiredSnapshots::isManifest).toList(),
        snapshotsFile(entry),
        insists);
  }

  /** Takes the second step. Returns as {@link #deleteThenEnd} does. */
  private boolean deleteRest(Entry entry, boolean insists) {
    // The files of a damaged list are left to the removal of orphans.
    List<String> files = read(listFile(entry)).orElse(List.of());
    return deleteThenEnd(
        files.stream().filter(location -> !isManifest(location)).toList(),
        listFile(entry),
        insists);
  }

  /**
   * Deletes a step's files and then the queue's own, and returns whether that one is gone. A store
   * that has kept the first of the others too may take no deletes at all, and then the step fails.
   */
  private boolean deleteThenEnd(List<String> files, String own, boolean insists) {
    delete(files, insists);
    try {
      io.deleteFile(own);
      return true;
    } catch (RuntimeException e) {
      if (insists || (!files.isEmpty() && files.stream().limit(3).allMatch(this::exists))) {
        throw e;
      }
      return false;
    }
  }

  /** Or a manifest list. */
  private static boolean isManifest(String location) {
    return location.endsWith(".avro");
  }

  /** If it insists, a failure is thrown, so that the step is made again. */
  private void delete(List<String> locations, boolean insists) {
    if (!insists) {
      UncommittedFiles.delete(io, locations);
    } else if (io instanceof SupportsBulkOperations bulk) {
      bulk.deleteFiles(locations);
    } else {
      locations.forEach(io::deleteFile);
    }
  }

  private Optional<SnapshotBatch> readBatch(Entry entry) {
    return read(snapshotsFile(entry))
        .map(
            records ->
                new SnapshotBatch(
                    snapshots(records, REMOVED),
                    snapshots(records, NEIGHBOUR),
                    values(records, STATISTICS).toList()));
  }

  private static List<Snapshot> snapshots(List<String> records, String kind) {
    return values(records, kind).map(SnapshotParser::fromJson).toList();
  }

  private static Stream<String> values(List<String> records, String kind) {
    return records.stream()
        .filter(text -> text.startsWith(kind))
        .map(text -> text.substring(kind.length()));
  }

  private String snapshotsFile(Entry entry) {
    return location(entry, "snapshots");
  }

  private String listFile(Entry entry) {
    return location(entry, "files");
  }

  private String doneFile(Entry entry) {
    return location(entry, "done");
  }

  private String location(Entry entry, String kind) {
    return "%s/metadata/%sretired-%s.%s.gz"
        .formatted(table.location(), UncommittedFiles.prefix(table), entry.id, kind);
  }

  private boolean exists(String location) {
    return io.newInputFile(location).exists();
  }

  private void write(String location, List<String> records) {
    try (OutputStream out = new GZIPOutputStream(io.newOutputFile(location).createOrOverwrite())) {
      out.write(String.join(SEPARATOR, records).getBytes(UTF_8));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Empty also if the file is damaged, as its writer was killed or was not the only one. */
  private Optional<List<String>> read(String location) {
    try (InputStream stored = io.newInputFile(location).newStream();
        InputStream in = new GZIPInputStream(stored)) {
      String text = new String(in.readAllBytes(), UTF_8);
      return Optional.of(text.isEmpty() ? List.of() : List.of(text.split(SEPARATOR, -1)));
    } catch (NotFoundException | EOFException | ZipException e) {
      return Optional.empty();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
