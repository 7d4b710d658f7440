package dev.firn.benchmarks.cloud;

/**
 * The time and the traffic of some work.
 *
 * @param ofFirn what Firn asks of the catalog and the store
 * @param ofCatalog what the catalog asks of the store in turn
 */
public record CloudCost(double seconds, Traffic ofFirn, Traffic ofCatalog) {
  /** The counters as they stand, for {@link #since}. */
  public static CloudCost now(CloudLake lake) {
    return new CloudCost(System.nanoTime() / 1e9, lake.ofClients(), lake.ofCatalog());
  }

  public CloudCost since(CloudCost start) {
    return plus(start.times(-1));
  }

  public CloudCost plus(CloudCost other) {
    return new CloudCost(
        seconds + other.seconds, ofFirn.plus(other.ofFirn), ofCatalog.plus(other.ofCatalog));
  }

  public CloudCost times(double factor) {
    return new CloudCost(seconds * factor, ofFirn.times(factor), ofCatalog.times(factor));
  }
}
