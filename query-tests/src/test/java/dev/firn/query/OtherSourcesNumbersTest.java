package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalMySql;
import java.sql.SQLException;
import org.junit.jupiter.api.Test;

/** MySQL's and MongoDB's numbers whose type in the lake is Firn's choice. */
class OtherSourcesNumbersTest {
  @Test
  void aWideDecimalOfMySqlIsADecimalForAsLongAsItsValuesFitOne() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(LocalMySql.Flavor.MYSQL)) {
      pipeline.step(
          """
          CREATE TABLE t (k decimal(65,30) PRIMARY KEY, n decimal(40,2));
          INSERT INTO t VALUES (1.5, 100), (2.5, 0);
          CREATE TABLE large (id int PRIMARY KEY, s text, n decimal(65,30));
          INSERT INTO large VALUES (1, 'a', 1), (2, 'b', 123456789012.5), (3, 'c', 3), (4, 'd', 4);
          """);
      assertThat(ExactNumbersTest.types(pipeline.lake().table(pipeline.inLake("t"))))
          .isEqualTo("decimal(38,30) decimal(38,2)");
      assertThat(ExactNumbersTest.types(pipeline.lake().table(pipeline.inLake("large"))))
          .isEqualTo("int string decimal(38,9)");
      pipeline.step("INSERT INTO t VALUES (123456789012.5, 1)");
      assertThat(pipeline.query("SELECT CAST(sum(k) AS varchar) FROM $.t"))
          .containsExactly("123456789016.500000000");

      pipeline.step(
          """
          INSERT INTO t VALUES (0.000000000000000000000000000001, 10000000000000000000000000000000000000.10);
          DELETE FROM t WHERE k = 1.5;
          """);

      assertThat(pipeline.query("SELECT k, n FROM $.t"))
          .containsExactlyInAnyOrder(
              "2.5|0", "123456789012.5|1", "0." + "0".repeat(29) + "1|1" + "0".repeat(37) + ".1");
      pipeline.assertVerified();
    }
  }

  @Test
  void decimalsAndFractionsOfMongoDbAreExact() throws SQLException {
    try (PipelineFixture fixture =
            new PipelineFixture("mongonumbers").settings("maintenance: {enabled: false}");
        MongoTestDatabase source = new MongoTestDatabase(SharedServers.mongo(), fixture)) {
      source.insert(
          "t",
          "{_id: 1, exact: {$numberDecimal: '1.50'}, price: 1, count: 1, any: 0.5}",
          "{_id: 2, exact: {$numberDecimal: '1.23E-10'}, price: 2, count: 2, any: 1.5}",
          "{_id: 3, exact: {$numberDecimal: 'NaN'}}");
      fixture.sync();
      assertThat(types(fixture)).isEqualTo("long decimal(38,12) long long double");
      assertThat(fixture.lake().history("mongonumbers.t")).hasSize(1);

      source.insert(
          "t",
          "{_id: 3.5, price: {$numberDecimal: '19.99'}, count: 0.5, any: {$numberLong:"
              + " '9007199254740993'}}");
      source.update("t", "{_id: 1}", "{$set: {exact: {$numberDecimal: '1E+40'}}}");
      fixture.sync();

      assertThat(types(fixture))
          .isEqualTo("decimal(38,9) string decimal(38,9) double decimal(38,9)");
      assertThat(
              fixture
                  .lake()
                  .query(
                      "SELECT exact, CAST(price AS varchar), count, CAST(\"any\" AS varchar),"
                          + " _rescued FROM mongonumbers.t ORDER BY _id"))
          .containsExactly(
              "1" + "0".repeat(40) + "|1.000000000|1.0|0.500000000|null",
              "0.000000000123|2.000000000|2.0|1.500000000|null",
              "NaN|null|null|null|null",
              "null|19.990000000|0.5|9007199254740993.000000000|null");
      ExactNumbersTest.assertVerified(fixture);
    }
  }

  private static String types(PipelineFixture fixture) {
    return ExactNumbersTest.types(fixture.lake().table("mongonumbers.t"));
  }
}
