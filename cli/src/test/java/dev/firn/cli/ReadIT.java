package dev.firn.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalPostgres;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Prints one lake, which holds a value of every type, in each format. */
class ReadIT {
  private static final String TABLES =
      """
      CREATE TABLE copied (
        id int PRIMARY KEY, flag boolean, big bigint, single real, wide float8, price numeric(20,8),
        day date, clock time, stamp timestamp, moment timestamptz, note text, ref uuid, bytes bytea,
        tags text[], lost numeric(4,1));
      CREATE TABLE streamed (LIKE copied INCLUDING ALL);
      INSERT INTO copied VALUES (
        1, true, -9223372036854775808, 0.1, '-Infinity', 0.00000010,
        '0044-03-15', '23:59:00', '1969-12-31 23:59:59.999999', '2025-06-01 12:00:00+02',
        E'雪 "a",\\nb', '00112233-4455-6677-8899-aabbccddeeff', '\\x00ff10', '{x,NULL,""}', 'NaN');
      CREATE TABLE blanks (id int PRIMARY KEY, note text);
      INSERT INTO blanks VALUES (1, NULL), (2, ''), (3, E'\\x1b[2J');
      """;

  private static Launcher firn;

  @BeforeAll
  static void syncAndStopTheSource(@TempDir Path folder) throws Exception {
    firn = new Launcher(folder);
    try (LocalPostgres postgres = LocalPostgres.start()) {
      CliTestDatabase database = CliTestDatabase.create(postgres, "shop", TABLES);
      firn.writePipeline("shop", database.url(), "", "");
      firn.run("sync").exited(0);
      database.execute("INSERT INTO streamed SELECT * FROM copied");
      firn.run("sync").exited(0);
    }
  }

  @Test
  void jsonLinesHoldExactValuesWhetherCopiedOrStreamed() throws Exception {
    String row =
        """
        {"id":1,"flag":true,"big":-9223372036854775808,"single":0.1,"wide":"-Infinity",\
        "price":"0.00000010","day":"0044-03-15","clock":"23:59:00",\
        "stamp":"1969-12-31T23:59:59.999999","moment":"2025-06-01T10:00:00Z",\
        "note":"雪 \\"a\\",\\nb","ref":"00112233-4455-6677-8899-aabbccddeeff","bytes":"AP8Q",\
        "tags":["x",null,""],"lost":null,"_rescued":{"lost":"NaN"}}
        """;

    assertThat(read("public.copied", "jsonl")).isEqualTo(row);
    assertThat(read("public.streamed", "jsonl")).isEqualTo(row);
  }

  @Test
  void csvHoldsExactValues() throws Exception {
    assertThat(read("public.copied", "csv"))
        .isEqualTo(
            """
            id,flag,big,single,wide,price,day,clock,stamp,moment,note,ref,bytes,tags,lost,_rescued
            1,true,-9223372036854775808,0.1,-Infinity,0.00000010,0044-03-15,23:59:00,\
            1969-12-31T23:59:59.999999,2025-06-01T10:00:00Z,"雪 ""a"",
            b",00112233-4455-6677-8899-aabbccddeeff,AP8Q,"[""x"",null,\"""\"]",,"{""lost"":""NaN""}"
            """);
  }

  @Test
  void csvTellsNullFromEmpty() throws Exception {
    assertThat(read("public.blanks", "csv")).startsWith("id,note\n1,\n2,\"\"\n");
  }

  @Test
  void aTableKeepsEachRowOnOneLine() throws Exception {
    assertThat(
            read("public.copied", "table").lines().skip(2).map(row -> row.replaceAll("  +", "|")))
        .containsExactly(
            """
            1|true|-9223372036854775808|0.1|-Infinity|0.00000010|0044-03-15|23:59:00|\
            1969-12-31T23:59:59.999999|2025-06-01T10:00:00Z|雪 "a",\\nb|\
            00112233-4455-6677-8899-aabbccddeeff|AP8Q|["x",null,""]|NULL|{"lost":"NaN"}\
            """);
  }

  @Test
  void theDefaultIsATableWhoseValuesCannotSteerTheTerminal() throws Exception {
    assertThat(firn.run("read", "public.blanks").exited(0).out().lines().map(String::strip))
        .containsExactly("id  note", "--  -------", "1   NULL", "2", "3   \\x1b[2J");
  }

  @Test
  void anUnknownTableGetsTheNearestName() throws Exception {
    assertThat(firn.run("read", "public.copeid").refusal(2))
        .contains("Did you mean \"public.copied\"?");
  }

  private static String read(String table, String format) throws Exception {
    return firn.run("read", table, "--format", format).exited(0).out();
  }
}
