package dev.firn.examples;

import dev.firn.examples.support.CheckoutCommand;
import dev.firn.servers.LocalPostgres;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** A small shop whose customers keep inserting, updating and deleting rows. */
final class Shop implements AutoCloseable {
  static final String DATABASE = "shop";

  private static final Duration PAUSE = Duration.ofMillis(4);

  private final LocalPostgres postgres;
  private final Thread trading = new Thread(this::trade, "shop");
  private final AtomicLong transactions = new AtomicLong();
  private volatile boolean closing;
  private volatile @Nullable SQLException failure;

  private Shop(LocalPostgres postgres) {
    this.postgres = postgres;
  }

  /** Creates and stocks the database, and opens for business. */
  static Shop open(LocalPostgres postgres) throws IOException, SQLException {
    postgres.createDatabase(DATABASE);
    try (Connection connection = postgres.connect(DATABASE);
        Statement statement = connection.createStatement()) {
      statement.execute(CheckoutCommand.resource(Shop.class, "shop.sql"));
    }
    Shop shop = new Shop(postgres);
    shop.trading.setDaemon(true);
    shop.trading.start();
    return shop;
  }

  /** How many transactions have committed since the shop opened. */
  long transactions() throws SQLException {
    SQLException failed = failure;
    if (failed != null) {
      throw new SQLException("The shop's workload failed: " + failed.getMessage(), failed);
    }
    return transactions.get();
  }

  /** Returns once the last transaction has ended. */
  @Override
  public void close() {
    closing = true;
    while (trading.isAlive()) {
      LockSupport.parkNanos(PAUSE.toNanos());
    }
  }

  private void trade() {
    try (Connection connection = postgres.connect(DATABASE);
        Statement statement = connection.createStatement()) {
      while (!closing) {
        statement.execute("SELECT trade()");
        transactions.incrementAndGet();
        LockSupport.parkNanos(PAUSE.toNanos());
      }
    } catch (SQLException e) {
      failure = e;
    }
  }
}
