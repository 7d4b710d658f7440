package dev.firn.source.support;

import dev.firn.catalog.concurrent.StallLimit;
import java.time.Duration;

/** The limits on waiting that all sources share. */
public final class Timeouts {
  /** How long a connection may show no progress before it is given up. Tests shorten it. */
  public static final Duration STALL = StallLimit.get();

  private Timeouts() {}
}
