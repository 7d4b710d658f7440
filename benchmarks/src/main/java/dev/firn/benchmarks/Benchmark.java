package dev.firn.benchmarks;

import dev.firn.examples.CheckoutCommand;
import dev.firn.examples.Scratch;
import dev.firn.servers.LocalPostgres;
import java.io.IOException;
import java.sql.SQLException;
import java.util.List;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Copies a table, then drains changes to it, with each contender in turn. */
@Command(
    name = "firn benchmark",
    description = "Time Firn beside PostgreSQL's own limit and beside Debezium.")
public final class Benchmark extends CheckoutCommand {
  private static final int BAD_USAGE = 2;
  private static final int WRONG_RESULT = 4;
  private static final int FEWEST_ROWS = 2 * Workload.CHANGES_PER_TRANSACTION;

  @Option(
      names = "--rows",
      paramLabel = "N",
      description = "Rows to copy; half as many changes follow (default: 2000000).")
  long rows = 2_000_000;

  @Option(
      names = "--runs",
      paramLabel = "N",
      description = "How many runs to take the median of (default: 3).")
  int runs = 3;

  private interface Phase {
    Cost run(Contender contender) throws IOException, SQLException, InterruptedException;
  }

  private Benchmark() {}

  public static void main(String[] arguments) {
    new Benchmark().runAndExit(arguments);
  }

  @Override
  public Integer call() throws IOException, SQLException, InterruptedException {
    if (rows < FEWEST_ROWS || runs < 1) {
      System.err.println("firn: --rows takes " + FEWEST_ROWS + " or more, and --runs 1 or more.");
      return BAD_USAGE;
    }
    try (LocalPostgres postgres =
            LocalPostgres.builder()
                .setting("shared_buffers", "1GB")
                .setting("max_wal_size", "8GB")
                // It would run beside whichever contender follows the changes.
                .setting("autovacuum", "off")
                .start();
        Scratch scratch = Scratch.create("benchmark")) {
      String tables = measure(new Workload(postgres, rows), new Meter(scratch));
      System.out.printf(
          Locale.ROOT,
          """
          PostgreSQL %d, Java %d, %d processors, %s %s. Medians of %d run(s).

          %s
          Each figure is of a whole client process, from a cold start; the server's CPU is not counted.
          After every run, the lake equalled the source in every value, and Debezium's counts were right.
          """,
          postgres.majorVersion(),
          Runtime.version().feature(),
          Runtime.getRuntime().availableProcessors(),
          System.getProperty("os.name"),
          System.getProperty("os.arch"),
          runs,
          tables);
      return 0;
    } catch (WrongResult e) {
      System.err.println("firn: " + e.getMessage());
      return WRONG_RESULT;
    }
  }

  private String measure(Workload workload, Meter meter)
      throws IOException, SQLException, InterruptedException {
    FirnSync firn = new FirnSync(workload, meter);
    List<Contender> contenders =
        List.of(new Limit(workload, meter), firn, new StockDebezium(workload, meter));

    System.err.println("Loading the table...");
    workload.load();
    Digest loaded = Digest.ofSource(workload);
    Results copy = new Results("Rows copied", workload.rows());
    repeat(contenders, contender -> contender.copy(loaded), copy);

    System.err.println("Making the changes...");
    for (Contender contender : contenders) {
      contender.beforeChanges();
    }
    workload.change();
    Digest changed = Digest.ofSource(workload);
    Results changes = new Results("Changes read", workload.changes());
    repeat(contenders, contender -> contender.changes(changed), changes);
    System.err.println("Verifying...");
    Cost verify = Cost.median(firn.verify(runs));
    return String.format(
        Locale.ROOT,
        "%s\n%s\nfirn verify found one changed cell in %.2f s, %.1f times Firn's copy.\n",
        copy.table(),
        changes.table(),
        verify.wallSeconds(),
        verify.wallSeconds() / copy.median(firn.name()).wallSeconds());
  }

  /** The contenders take turns, so that a slow spell of the machine falls on all of them. */
  private void repeat(List<Contender> contenders, Phase phase, Results results)
      throws IOException, SQLException, InterruptedException {
    for (int run = 1; run <= runs; run++) {
      for (Contender contender : contenders) {
        Cost cost = phase.run(contender);
        results.add(contender.name(), cost);
        System.err.printf(
            Locale.ROOT, "  run %d: %s: %.2f s%n", run, contender.name(), cost.wallSeconds());
      }
    }
  }
}
