package dev.firn.query;

import static dev.firn.query.LakeSearch.PLAIN_FILES;
import static org.assertj.core.api.Assertions.assertThat;

import org.apache.iceberg.Snapshot;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code exclude}, {@code mask} and {@code type}. Every hidden value has the same digits in it. */
class ColumnControlTest {
  private static final String SECRET = "735560812";

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void hiddenValuesAppearNowhere() {
    pipeline.settings(
        """
        tables:
          - match: public.t
            partition-by: [email]
            %s
            columns:
              email: {mask: sha256}
              pay: {mask: sha256}
              cells: {mask: sha256}
              card: {exclude: true}
              debt: {exclude: true}
              pin: {mask: sha256}
              code: {exclude: true}
        """
            .formatted(PLAIN_FILES));
    sql(
        """
        CREATE TABLE t (email text PRIMARY KEY, pay numeric, cells int[], card text, debt numeric, open text, pin text, code text);
        INSERT INTO t SELECT g || '@#', 0.0000000000#, '{{#}}', 'card #', '#e40', 'visible' FROM generate_series(1, 4) g;
        """);
    pipeline.sync();
    sql(
        """
        INSERT INTO t VALUES ('5@#', '#e40', '[0:0]={#}', 'card #', 0.0000000000#, 'visible');
        UPDATE t SET email = 'moved@#' WHERE email = '1@#';
        DELETE FROM t WHERE email = '2@#';
        ALTER TABLE t DROP pin, DROP code;
        """);
    pipeline.sync();
    sql("ALTER TABLE t ADD pin text DEFAULT 'pin #', ADD code text DEFAULT 'code #'");
    pipeline.sync();
    sql("UPDATE t SET open = 'still visible' WHERE email = '3@#'");
    FirnProcess sync = pipeline.start("sync").assertExits(0);

    assertThat(pipeline.lake().query("SELECT * FROM t"))
        .containsExactlyInAnyOrderElementsOf(
            pipeline
                .source()
                .query(
                    "SELECT %s, %s, %s, open, %s FROM t"
                        .formatted(hash("email"), hash("pay"), hash("cells"), hash("pin"))));
    assertThat(pipeline.lake().copies("t")).isOne();
    assertThat(sync.err()).doesNotContain(SECRET);
    assertNoSecrets();
    assertThat(LakeSearch.filesWith(pipeline, "still visible"))
        .as("the search finds what is there")
        .isNotEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {"mask: sha256", "exclude: true"})
  void aHiddenColumnThatIsRenamedStaysHidden(String treatment) {
    String settings = "tables: [{match: public.t, %s, columns: {%s: {%s}}}]";
    pipeline.settings(settings.formatted(PLAIN_FILES, "email", treatment));
    sql("CREATE TABLE t (id int PRIMARY KEY, email text); INSERT INTO t VALUES (1, 'a@#')");
    pipeline.sync();

    sql("ALTER TABLE t RENAME email TO address; INSERT INTO t VALUES (2, 'b@#')");
    pipeline.sync();
    pipeline.recopy("public.t");
    assertNoSecrets();

    pipeline.settings(settings.formatted(PLAIN_FILES, "address", treatment));
    pipeline.sync();
    assertThat(pipeline.lake().query("SELECT id FROM t ORDER BY id")).containsExactly("1", "2");
    assertNoSecrets();
  }

  @Test
  void aHiddenValueDoesNotSlipIntoAnotherColumnWhenTheLogIsAmbiguous() {
    pipeline.settings(
        "tables: [{match: public.t, %s, columns: {card: {exclude: true}}}]".formatted(PLAIN_FILES));
    sql("CREATE TABLE t (id int PRIMARY KEY, card text); INSERT INTO t VALUES (1, 'card #')");
    pipeline.sync();

    sql(
        """
        ALTER TABLE t RENAME card TO note;
        INSERT INTO t VALUES (2, 'card #');
        ALTER TABLE t DROP note;
        ALTER TABLE t ADD note text;
        """);
    pipeline.sync();
    assertNoSecrets();
  }

  @Test
  void typeOverridesTheMappingAndRescuesWhatDoesNotFit() {
    pipeline.settings(
        """
        tables:
          - match: public.t
            columns:
              rate: {type: "decimal(20,12)"}
              whole: {type: long}
              small: {type: int}
              exact: {type: string}
              at: {type: string}
              ratio: {type: double}
              rates: {type: "decimal(5,1)"}
        """);
    pipeline.sql(
        """
        CREATE TABLE t (id serial PRIMARY KEY, rate numeric, whole numeric, small bigint, exact numeric,
          at timestamptz, ratio real, rates numeric[]);
        INSERT INTO t VALUES (DEFAULT, 0.000000000001, 12, 3000000000, 1.50, 'infinity', 0.1, '{1.5,NULL}');
        """);
    pipeline.sync();
    pipeline.sql("INSERT INTO t SELECT 2, rate, whole, small, exact, at, ratio, rates FROM t");
    pipeline.sync();

    assertThat(
            pipeline
                .lake()
                .query(
                    "SELECT rate, typeof(whole), whole, small, exact, \"at\", ratio, rates,"
                        + " _rescued FROM t"))
        .hasSize(2)
        .containsOnly(
            "1E-12|bigint|12|null|1.50|infinity|0.10000000149011612|[1.5,"
                + " null]|{small=3000000000}");
  }

  private void sql(String script) {
    pipeline.sql(script.replace("#", SECRET));
  }

  private static String hash(String column) {
    return "encode(sha256(convert_to(" + column + "::text, 'UTF8')), 'hex')";
  }

  private void assertNoSecrets() {
    assertThat(LakeSearch.filesWith(pipeline, SECRET)).isEmpty();
    assertThat(pipeline.log()).doesNotContain(SECRET);
    for (Snapshot snapshot : pipeline.lake().table("t").snapshots()) {
      assertThat(
              pipeline.lake().query("SELECT * FROM t FOR VERSION AS OF " + snapshot.snapshotId()))
          .noneMatch(row -> row.contains(SECRET));
    }
  }
}
