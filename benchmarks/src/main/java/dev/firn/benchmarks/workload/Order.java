package dev.firn.benchmarks.workload;

import java.math.BigDecimal;
import java.time.Instant;
import java.util.List;
import java.util.SplittableRandom;
import java.util.UUID;

/** A row of the table of orders, made from its id and the number of updates that it has had. */
public record Order(
    long id,
    int customerId,
    String status,
    BigDecimal amount,
    int qty,
    String note,
    UUID ref,
    Instant createdAt,
    Instant updatedAt,
    boolean flag) {
  public static final List<String> COLUMNS =
      List.of(
          "id",
          "customer_id",
          "status",
          "amount",
          "qty",
          "note",
          "ref",
          "created_at",
          "updated_at",
          "flag");

  private static final List<String> STATUSES =
      List.of("new", "paid", "shipped", "delivered", "returned");

  static Order of(long id, int updates) {
    SplittableRandom fixed = new SplittableRandom(id);
    SplittableRandom changing = new SplittableRandom(((updates + 1L) << 32) + id);
    BigDecimal amount = BigDecimal.valueOf(changing.nextInt(500_000), 2);
    Instant created =
        Instant.ofEpochSecond(1_735_689_600L + 10L * id, 1000L * fixed.nextInt(1_000_000));
    Instant updated = created.plusSeconds(changing.nextInt(1_000_000));
    return new Order(
        id,
        fixed.nextInt(200_000),
        STATUSES.get(changing.nextInt(STATUSES.size())),
        amount,
        1 + changing.nextInt(20),
        "note " + Long.toHexString(fixed.nextLong()) + Long.toHexString(fixed.nextLong()),
        new UUID(fixed.nextLong(), fixed.nextLong()),
        created,
        updated,
        changing.nextBoolean());
  }

  /** In the order of {@link #COLUMNS}. */
  public List<Object> values() {
    return List.of(id, customerId, status, amount, qty, note, ref, createdAt, updatedAt, flag);
  }
}
