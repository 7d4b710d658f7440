package dev.firn.engine.internal.run;

import dev.firn.engine.internal.source.SourceSnapshot;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A snapshot that is taken when first needed, and ends when its last user is done. Thread-safe. */
final class SharedSnapshot implements AutoCloseable {
  private final Supplier<SourceSnapshot> taker;
  private @Nullable SourceSnapshot snapshot;
  private int users = 1;

  SharedSnapshot(Supplier<SourceSnapshot> taker) {
    this.taker = taker;
  }

  synchronized SourceSnapshot get() {
    if (snapshot == null) {
      snapshot = taker.get();
    }
    return snapshot;
  }

  /** Adds a user, who must close it too. */
  synchronized SharedSnapshot share() {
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
