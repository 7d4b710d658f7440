package dev.firn.benchmarks.contenders;

import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.workload.PostgresWorkload;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;

/** The contenders that the comparison can be asked for. */
public enum ContenderKind {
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

  ContenderKind(String title) {
    this.title = title;
  }

  public String title() {
    return title;
  }

  /** The other build's contender with the same settings, if there is one. */
  public Optional<ContenderKind> baseline() {
    return switch (this) {
      case FIRN_DEBEZIUM -> Optional.of(BASELINE_DEBEZIUM);
      case FIRN_DIRECT -> Optional.of(BASELINE_DIRECT);
      default -> Optional.empty();
    };
  }

  public boolean isBaseline() {
    return this == BASELINE_DEBEZIUM || this == BASELINE_DIRECT;
  }

  /** Empty unless this is Firn as it is in this checkout. */
  public Optional<LogReaderKind> reader() {
    return switch (this) {
      case FIRN_DEBEZIUM -> Optional.of(LogReaderKind.DEBEZIUM);
      case FIRN_DIRECT, FIRN_UNMAINTAINED -> Optional.of(LogReaderKind.DIRECT);
      case LIMIT, DEBEZIUM, FLINK, BASELINE_DEBEZIUM, BASELINE_DIRECT -> Optional.empty();
    };
  }

  public Contender enter(PostgresWorkload workload, ProcessMeter meter, Optional<Path> baseline)
      throws IOException {
    return switch (this) {
      case LIMIT -> new PostgresLimit(workload, meter);
      case DEBEZIUM -> new StockDebezium(workload, meter);
      case FLINK -> new FlinkCdc(workload, meter);
      case FIRN_DEBEZIUM, FIRN_DIRECT -> new FirnSync(workload, meter, reader().orElseThrow());
      case FIRN_UNMAINTAINED ->
          new FirnSync(workload, meter, LogReaderKind.DIRECT, "maintenance: {enabled: false}");
      case BASELINE_DEBEZIUM, BASELINE_DIRECT ->
          new FirnSync(
                  workload,
                  meter,
                  this == BASELINE_DIRECT ? LogReaderKind.DIRECT : LogReaderKind.DEBEZIUM)
              .runWith(baseline.orElseThrow());
    };
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
