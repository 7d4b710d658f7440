package dev.firn.benchmarks;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;

/** The contenders that the comparison can be asked for. */
enum Entrant {
  LIMIT("Limit: COPY to nowhere"),
  DEBEZIUM("Debezium, into a counter"),
  FLINK("Flink CDC, into Iceberg"),
  FIRN_DEBEZIUM("Firn, reader: debezium"),
  FIRN_DIRECT("Firn, reader: direct"),
  /** Like Flink, it leaves the table uncompacted. */
  FIRN_UNMAINTAINED("Firn, direct, no upkeep"),
  /** Another build of Firn, such as the last release. */
  BASELINE_DEBEZIUM("Baseline, reader: debezium"),
  BASELINE_DIRECT("Baseline, reader: direct");

  private final String title;

  Entrant(String title) {
    this.title = title;
  }

  String title() {
    return title;
  }

  /** The other build's contender with the same settings, if there is one. */
  Optional<Entrant> baseline() {
    return switch (this) {
      case FIRN_DEBEZIUM -> Optional.of(BASELINE_DEBEZIUM);
      case FIRN_DIRECT -> Optional.of(BASELINE_DIRECT);
      default -> Optional.empty();
    };
  }

  boolean isBaseline() {
    return this == BASELINE_DEBEZIUM || this == BASELINE_DIRECT;
  }

  /** Empty unless this is Firn as it is in this checkout. */
  Optional<Reader> reader() {
    return switch (this) {
      case FIRN_DEBEZIUM -> Optional.of(Reader.DEBEZIUM);
      case FIRN_DIRECT, FIRN_UNMAINTAINED -> Optional.of(Reader.DIRECT);
      case LIMIT, DEBEZIUM, FLINK, BASELINE_DEBEZIUM, BASELINE_DIRECT -> Optional.empty();
    };
  }

  Contender enter(Workload workload, Meter meter, Optional<Path> baseline) throws IOException {
    return switch (this) {
      case LIMIT -> new Limit(workload, meter);
      case DEBEZIUM -> new StockDebezium(workload, meter);
      case FLINK -> new FlinkCdc(workload, meter);
      case FIRN_DEBEZIUM, FIRN_DIRECT -> new FirnSync(workload, meter, reader().orElseThrow());
      case FIRN_UNMAINTAINED ->
          new FirnSync(workload, meter, Reader.DIRECT, "maintenance: {enabled: false}");
      case BASELINE_DEBEZIUM, BASELINE_DIRECT ->
          new FirnSync(workload, meter, this == BASELINE_DIRECT ? Reader.DIRECT : Reader.DEBEZIUM)
              .runWith(baseline.orElseThrow());
    };
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
