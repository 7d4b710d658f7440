package dev.firn.engine.internal.job;

import dev.firn.source.SourceSnapshot;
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

  /** Adds a user, who must close it too. */
  public synchronized SharedSnapshot retain() {
    users++;
    return this;
  }

  @Override
  public synchronized void close() {
    if (--users == 0 && snapshot != null) {
      snapshot.close();
    }
  }
}
