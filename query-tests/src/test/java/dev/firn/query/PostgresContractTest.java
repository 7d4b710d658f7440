package dev.firn.query;

import dev.firn.source.contract.ItemChange;
import dev.firn.source.contract.SqlItems;
import java.sql.SQLException;
import java.util.List;

class PostgresContractTest extends PipelineContract {
  @Override
  SourceUnderTest open(PipelineFixture fixture) {
    PostgresTestDatabase database = new PostgresTestDatabase(SharedServers.postgres(), "UTF8");
    database.execute(SqlItems.CREATE);
    return new SourceUnderTest() {
      @Override
      public String yaml() {
        return "{type: postgres, url: '%s', reader: %s}"
            .formatted(database.server().url(database.name()), PostgresPipeline.DEFAULT_READER);
      }

      @Override
      public String rule() {
        return "match: public.items";
      }

      @Override
      public String table() {
        return "public.items";
      }

      @Override
      public void apply(List<ItemChange> changes) throws SQLException {
        SqlItems.apply(database.session(), changes);
      }

      @Override
      public void addNoteColumn() {
        database.execute(SqlItems.ADD_NOTE);
      }

      @Override
      public void loseLog() {
        String slot = JdbcRows.literal("firn_" + fixture.name());
        Await.until(
            "the slot is free",
            () ->
                database
                    .query("SELECT FROM pg_replication_slots WHERE active AND slot_name = " + slot)
                    .isEmpty());
        database.execute("SELECT pg_drop_replication_slot(" + slot + ")");
      }

      @Override
      public void close() throws SQLException {
        database.close();
      }
    };
  }
}
