package dev.firn.examples;

import dev.firn.intent.Intent;
import dev.firn.intent.IntentProducer;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.Map;

/**
 * An application that publishes intents around its writes. It takes the brokers, the topic and the
 * JDBC URL of a database with the table {@code public.orders (id bigint PRIMARY KEY, status text)}.
 */
final class IntentExample {
  private IntentExample() {}

  public static void main(String[] arguments) throws Exception {
    if (arguments.length != 3) {
      System.err.println("Usage: IntentExample BROKERS TOPIC JDBC_URL");
      System.exit(2);
    }
    try (IntentProducer intents = new IntentProducer(arguments[0], arguments[1]);
        Connection database = DriverManager.getConnection(arguments[2])) {
      long id = System.currentTimeMillis();
      Map<String, Long> key = Map.of("id", id);

      // No acknowledged intent, no write. orThrow() throws for that, and for a write that failed.
      intents
          .transactional(
              Intent.insert("public.orders", key),
              () -> write(database, "INSERT INTO public.orders VALUES (?, 'new')", id))
          .orThrow();
      System.out.println("Inserted the order " + id + ".");

      // This write does not wait for Kafka. The outcome tells about each of the two.
      IntentProducer.Outcome<Integer> shipped =
          intents.independent(
              Intent.update("public.orders", key),
              () ->
                  write(database, "UPDATE public.orders SET status = 'shipped' WHERE id = ?", id));
      String intent = shipped.followUp().handle((done, e) -> e == null ? "in Kafka" : "lost").get();
      System.out.println("The update is " + shipped.write() + ", and its intent " + intent + ".");
    }
  }

  /** The connection commits each statement, as a write must before it returns. */
  private static int write(Connection database, String sql, long id) throws SQLException {
    try (PreparedStatement statement = database.prepareStatement(sql)) {
      statement.setLong(1, id);
      return statement.executeUpdate();
    }
  }
}
