package dev.firn.engine.internal.job;

import dev.firn.catalog.table.CommittedPosition;
import dev.firn.source.SourceSnapshot;
import java.time.Instant;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A snapshot that is taken when first needed, and ends when its last user is done. Thread-safe. */
public final class SharedSnapshot implements AutoCloseable {
  private final Supplier<SourceSnapshot> factory;
  private final Supplier<Instant> clock;
  private @Nullable SourceSnapshot snapshot;
  private Instant time = Instant.EPOCH;
  private int users = 1;
  private int resumableUsers;
  private boolean restartable;

  /**
   * @param clock is read just before the snapshot is taken, by the same thread
   */
  public SharedSnapshot(Supplier<SourceSnapshot> factory, Supplier<Instant> clock) {
    this.factory = factory;
    this.clock = clock;
  }

  public synchronized SourceSnapshot get() {
    if (snapshot == null) {
      time = clock.get();
      snapshot = factory.get();
    }
    return snapshot;
  }

  /** Gives it a snapshot that was taken elsewhere, before it is first needed. */
  public synchronized void set(SnapshotRequest request) {
    snapshot = request.take();
    time = request.sourceTime();
  }

  /** The summary of a commit of rows that were read from the snapshot. */
  public synchronized Map<String, String> toSummary() {
    return snapshot == null ? Map.of() : Map.of(CommittedPosition.COPY_TIME, time.toString());
  }

  /** Says whether the users that cannot resume may as well start again. At first they may not. */
  public synchronized void setRestartable(boolean now) {
    restartable = now;
  }

  /** Adds a user, who must close the lease. */
  public synchronized Lease retain() {
    users++;
    tellSnapshot();
    return new Lease();
  }

  @Override
  public synchronized void close() {
    if (--users == 0 && snapshot != null) {
      snapshot.close();
    }
    tellSnapshot();
  }

  private void tellSnapshot() {
    if (snapshot != null) {
      snapshot.setResumable(restartable || resumableUsers == users);
    }
  }

  /** One user's hold on the snapshot. It may be closed twice. */
  public final class Lease implements AutoCloseable {
    private boolean open = true;
    private boolean resumable;

    private Lease() {}

    /** Says whether this user could go on from a later snapshot. At first it could not. */
    public void setResumable(boolean now) {
      synchronized (SharedSnapshot.this) {
        if (open && resumable != now) {
          resumable = now;
          resumableUsers += now ? 1 : -1;
          tellSnapshot();
        }
      }
    }

    @Override
    public void close() {
      synchronized (SharedSnapshot.this) {
        if (open) {
          open = false;
          resumableUsers -= resumable ? 1 : 0;
          SharedSnapshot.this.close();
        }
      }
    }
  }
}
