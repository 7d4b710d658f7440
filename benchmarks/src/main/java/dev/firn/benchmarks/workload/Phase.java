package dev.firn.benchmarks.workload;

/** What a contender is timed at. */
public enum Phase {
  COPY("Rows copied"),
  CHANGES("Changes read");

  private final String title;

  Phase(String title) {
    this.title = title;
  }

  public String title() {
    return title;
  }

  public long rows(PostgresWorkload workload) {
    return this == COPY ? workload.rows() : workload.changes();
  }
}
