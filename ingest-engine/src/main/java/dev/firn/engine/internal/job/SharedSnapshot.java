package dev.firn.engine.internal.job;

import dev.firn.source.SourceSnapshot;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A snapshot that is taken when first needed, and ends when its last user is done. Thread-safe. */
public final class SharedSnapshot implements AutoCloseable {
  private final Supplier<SourceSnapshot> factory;
  private @Nullable SourceSnapshot snapshot;
  private int users = 1;

  public SharedSnapshot(Supplier<SourceSnapshot> factory) {
    this.factory = factory;
  }

  public synchronized SourceSnapshot get() {
    if (snapshot == null) {
      snapshot = factory.get();
    }
    return snapshot;
  }

  /** Adds a user, who must close the lease. */
  public synchronized Lease retain() {
    users++;
    return new Lease();
  }

  @Override
  public synchronized void close() {
    if (--users == 0 && snapshot != null) {
      snapshot.close();
    }
  }

  /** One user's hold on the snapshot. It may be closed twice. */
  public final class Lease implements AutoCloseable {
    private final AtomicBoolean open = new AtomicBoolean(true);

    private Lease() {}

    @Override
    public void close() {
      if (open.getAndSet(false)) {
        SharedSnapshot.this.close();
      }
    }
  }
}
