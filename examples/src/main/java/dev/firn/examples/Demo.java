package dev.firn.examples;

import dev.firn.examples.support.CheckoutCommand;
import dev.firn.examples.support.Scratch;
import dev.firn.servers.LocalPostgres;
import dev.firn.servers.LocalTrino;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Shows Trino answering from Iceberg tables that follow a live PostgreSQL. */
@Command(
    name = "firn demo",
    description = "Watch Trino follow a live PostgreSQL, all on this machine.")
final class Demo extends CheckoutCommand {
  private static final int DIFFERENT = 4;
  private static final Duration REFRESH = Duration.ofMillis(1500);

  @Option(names = "--keep", description = "Keep running until Ctrl-C, and show how to connect.")
  boolean keep;

  @Option(
      names = "--seconds",
      paramLabel = "N",
      description = "How long to query while the shop trades (default: 20).")
  int seconds = 20;

  private final PrintStream out = System.out;

  private Demo() {}

  public static void main(String[] arguments) {
    new Demo().runAndExit(arguments);
  }

  @Override
  public Integer call() throws IOException, SQLException, InterruptedException {
    System.err.println("Starting Trino and PostgreSQL on this machine...");
    // Trino first: it says at once if it has no JDK.
    try (LocalTrino trino = LocalTrino.start();
        LocalPostgres postgres = LocalPostgres.start();
        Scratch scratch = Scratch.create("demo");
        Connection analyst = trino.connect()) {
      Pipeline pipeline = new Pipeline(scratch, postgres.url(Shop.DATABASE));
      Shop shop = Shop.open(postgres);
      Pipeline.Service firn;
      try (shop) {
        step("A shop is inserting, updating and deleting in PostgreSQL. Its pipeline file:");
        out.print(Files.readString(pipeline.file()).indent(2));
        step("firn sync makes the first copy:");
        out.print(pipeline.execute("sync").indent(2));
        firn = pipeline.run();
        trino.addCatalog("shop", pipeline.trinoCatalog());
        watch(new Dashboard(analyst, out), firn);
        if (keep) {
          printHowToConnect(postgres, trino, pipeline);
          while (true) {
            firn.requireAlive();
            Thread.sleep(REFRESH.toMillis());
          }
        }
      }
      step(
          String.format(
              Locale.ROOT, "The shop closes after %,d transactions.", shop.transactions()));
      firn.stop();
      out.println("  firn run got SIGTERM, committed and exited with 0.");
      out.print(("firn sync: " + pipeline.execute("sync")).indent(2));
      return compare(postgres, analyst);
    }
  }

  private void watch(Dashboard dashboard, Pipeline.Service firn)
      throws IOException, SQLException, InterruptedException {
    step("firn run now follows the shop. Trino reads the Iceberg tables while it writes:");
    dashboard.printHeading();
    long start = System.nanoTime();
    Duration elapsed = Duration.ZERO;
    do {
      firn.requireAlive();
      dashboard.printOrders(elapsed);
      long asking = Duration.ofNanos(System.nanoTime() - start).minus(elapsed).toMillis();
      Thread.sleep(Math.max(0, REFRESH.toMillis() - asking));
      elapsed = Duration.ofNanos(System.nanoTime() - start);
    } while (elapsed.toSeconds() < seconds);
    step("The best sellers, from a join in Trino:");
    dashboard.printBestSellers();
  }

  private void printHowToConnect(LocalPostgres postgres, LocalTrino trino, Pipeline pipeline) {
    out.printf(
        """

        Everything keeps running until Ctrl-C. In another terminal:

          PostgreSQL     psql %1$s
          Trino CLI      trino --server http://127.0.0.1:%2$s --catalog shop --schema public
          Trino JDBC     %3$s
          Pipeline file  %4$s
          Firn's log     %5$s

        Try:

          psql %1$s -c "ALTER TABLE products ADD colour text DEFAULT 'ice blue'"
          ./firn read public.products -c %4$s
          ./firn status -c %4$s
          In Trino: SELECT committed_at, operation FROM "orders$snapshots" ORDER BY 1 DESC LIMIT 5;

        """,
        postgres.url(Shop.DATABASE),
        trino.port(),
        trino.jdbcUrl(),
        pipeline.file(),
        pipeline.log());
  }

  private int compare(LocalPostgres postgres, Connection trino) throws SQLException {
    step("Comparing every value in Trino with PostgreSQL:");
    trino.setCatalog("shop");
    try (Connection source = postgres.connect(Shop.DATABASE)) {
      boolean equal = Comparison.agree(source, trino, out);
      step(equal ? "Trino and PostgreSQL agree." : "Trino and PostgreSQL differ.");
      return equal ? 0 : DIFFERENT;
    }
  }

  private void step(String text) {
    out.println();
    out.println(text);
  }
}
