package dev.firn.writer.internal;

import java.util.Objects;
import java.util.Queue;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.LocationProvider;

/** A real table's operations, with storage that counts reads and commits that go wrong on cue. */
final class CuedOperations implements TableOperations {
  /** What to do in place of a commit, given the means to make the real one. */
  interface Cue {
    void play(Runnable commit);
  }

  private final TableOperations real;
  private final FileIO io;
  private final Queue<Cue> cues;

  CuedOperations(TableOperations real, FileIO io, Queue<Cue> cues) {
    this.real = real;
    this.io = io;
    this.cues = cues;
  }

  @Override
  public TableMetadata current() {
    return real.current();
  }

  @Override
  public TableMetadata refresh() {
    return real.refresh();
  }

  @Override
  public void commit(TableMetadata base, TableMetadata next) {
    Objects.requireNonNullElse(cues.poll(), (Cue) Runnable::run)
        .play(() -> real.commit(base, next));
  }

  @Override
  public FileIO io() {
    return io;
  }

  @Override
  public String metadataFileLocation(String name) {
    return real.metadataFileLocation(name);
  }

  @Override
  public LocationProvider locationProvider() {
    return real.locationProvider();
  }
}
