package dev.firn.benchmarks;

import java.io.IOException;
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
  FIRN_UNMAINTAINED("Firn, direct, no upkeep");

  private final String title;

  Entrant(String title) {
    this.title = title;
  }

  String title() {
    return title;
  }

  /** Empty unless this is Firn. */
  Optional<Reader> reader() {
    return switch (this) {
      case FIRN_DEBEZIUM -> Optional.of(Reader.DEBEZIUM);
      case FIRN_DIRECT, FIRN_UNMAINTAINED -> Optional.of(Reader.DIRECT);
      case LIMIT, DEBEZIUM, FLINK -> Optional.empty();
    };
  }

  Contender enter(Workload workload, Meter meter) throws IOException {
    return switch (this) {
      case LIMIT -> new Limit(workload, meter);
      case DEBEZIUM -> new StockDebezium(workload, meter);
      case FLINK -> new FlinkCdc(workload, meter);
      case FIRN_DEBEZIUM, FIRN_DIRECT -> new FirnSync(workload, meter, reader().orElseThrow());
      case FIRN_UNMAINTAINED ->
          new FirnSync(workload, meter, Reader.DIRECT, "maintenance: {enabled: false}");
    };
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
