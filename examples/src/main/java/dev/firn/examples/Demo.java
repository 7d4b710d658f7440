package dev.firn.examples;

import dev.firn.examples.support.CheckoutCommand;
import dev.firn.examples.support.Scratch;
import dev.firn.examples.support.TrinoPlugin;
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
    // This says at once if Trino has no JDK.
    LocalTrino.jdk();
    try (LocalPostgres postgres = LocalPostgres.start();
        Scratch scratch = Scratch.create("demo")) {
      Pipeline pipeline = new Pipeline(scratch, postgres.url(Shop.DATABASE));
      TrinoPlugin plugin = TrinoPlugin.install(pipeline.file(), "shop", scratch.folder());
      try (LocalTrino trino = LocalTrino.builder().firnPlugin(plugin.jars()).start();
          Connection analyst = trino.connect()) {
        return show(postgres, pipeline, trino, plugin, analyst) ? 0 : DIFFERENT;
      }
    }
  }

  /** Returns whether all that Trino has answered was right. */
  private boolean show(
      LocalPostgres postgres,
      Pipeline pipeline,
      LocalTrino trino,
      TrinoPlugin plugin,
      Connection analyst)
      throws IOException, SQLException, InterruptedException {
    Shop shop = Shop.open(postgres);
    Pipeline.Service firn;
    OrderModel model;
    boolean balanced;
    try (shop) {
      step("A shop is inserting, updating and deleting in PostgreSQL. Its pipeline file:");
      out.print(Files.readString(pipeline.file()).indent(2));
      step("firn sync makes the first copy:");
      out.print(pipeline.execute("sync").indent(2));
      firn = pipeline.run();
      trino.addCatalog("shop", pipeline.trinoCatalog());
      trino.addCatalog("shop_firn", plugin.catalogAllowing("public.orders"));
      Dashboard dashboard = new Dashboard(analyst, out);
      watch(dashboard, firn);
      step("Firn's plugin shows a query all tables as of one checkpoint, so a join adds up:");
      out.println(Dashboard.BALANCE.indent(4));
      balanced = dashboard.printBalance();
      step("An incremental model, order_model.sql, merges from system.changes:");
      model = new OrderModel(analyst);
      out.printf(Locale.ROOT, "  Its first run reads all %,d orders.%n", model.update());
      if (keep) {
        printHowToConnect(postgres, trino, pipeline);
        while (true) {
          firn.requireAlive();
          Thread.sleep(REFRESH.toMillis());
        }
      }
    }
    step(
        String.format(Locale.ROOT, "The shop closes after %,d transactions.", shop.transactions()));
    firn.stop();
    out.println("  firn run got SIGTERM, committed and exited with 0.");
    out.print(("firn sync: " + pipeline.execute("sync")).indent(2));
    out.printf(
        Locale.ROOT, "  The model's next run reads only the %,d changed orders.%n", model.update());
    return compare(postgres, analyst, model) && balanced;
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
                    SELECT * FROM shop_firn.system.tables;

        """,
        postgres.url(Shop.DATABASE),
        trino.port(),
        trino.jdbcUrl(),
        pipeline.file(),
        pipeline.log());
  }

  private boolean compare(LocalPostgres postgres, Connection trino, OrderModel model)
      throws SQLException {
    step("Comparing every value in Trino with PostgreSQL:");
    trino.setCatalog("shop");
    try (Connection source = postgres.connect(Shop.DATABASE)) {
      boolean tables = Comparison.agree(source, trino, out);
      boolean modelled = model.agreesWith(source);
      out.printf("  %-26s %s%n", "the incremental model", modelled ? "equal" : "DIFFERENT");
      step(tables && modelled ? "Trino and PostgreSQL agree." : "Trino and PostgreSQL differ.");
      return tables && modelled;
    }
  }

  private void step(String text) {
    out.println();
    out.println(text);
  }
}
