package dev.firn.source.support;

import dev.firn.catalog.concurrent.StallLimit;
import java.time.Duration;

/** The limits on waiting that all sources share. */
public final class Timeouts {
  /** How long a connection may show no progress before it is given up. Tests shorten it. */
  public static final Duration STALL = stall();

  private Timeouts() {}

  /** {@link #STALL} as it is set now, so that a test can shorten it for one connection. */
  public static Duration stall() {
    return StallLimit.get();
  }
}
