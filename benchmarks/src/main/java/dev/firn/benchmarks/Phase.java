package dev.firn.benchmarks;

/** What a contender is timed at. */
enum Phase {
  COPY("Rows copied"),
  CHANGES("Changes read");

  private final String title;

  Phase(String title) {
    this.title = title;
  }

  String title() {
    return title;
  }

  long rows(Workload workload) {
    return this == COPY ? workload.rows() : workload.changes();
  }
}
