package dev.firn.engine.config;

import static dev.firn.engine.config.PipelineText.MINIMAL;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Each mistake is refused with its line, its key and the way out. */
class PipelineMistakesTest {
  private PipelineText file;

  @BeforeEach
  void inAnEmptyFolder(@TempDir Path folder) {
    file = new PipelineText(folder, Map.of());
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          name:        | nmae:                     | 1: nmae        | Did you mean "name"?
          name: shop   | name: My-Shop             | 1: name        | Did you mean "my_shop"?
          name: shop   | name: [shop]              | 1: name        | a single value
          name: shop   | 'name:'                   | 1: the file    | the key name
          path:        | paht:                     | 3: lake.paht   | Did you mean "path"?
          path: ./lake | format-version: 3         | 2: lake        | the key path
          path: ./lake | ./lake                    | 2: lake        | a mapping
          ./lake       | s3://bucket               | 3: lake.path   | a path on this machine
          ./lake       | ./what?                   | 3: lake.path   | cannot hold ? or #
          type: postgres | type: postgresql        | 5: source.type | Did you mean "postgres"?
          url:         | URL:                      | 6: source.URL  | Did you mean "url"?
          postgresql:  | mysql:                    | 6: source.url  | must look like
          /shop        | /                         | 6: source.url  | must look like
          /shop        | :65536/shop               | 6: source.url  | between 1 and 65535
          /shop        | /shop?sslmod=require      | 6: source.url  | Did you mean "sslmode"?
          app@         | ${WHO}@                   | 6: source.url  | WHO, which is not set
          """)
  void inARequiredKey(String right, String wrong, String place, String help) {
    assertThat(file.complaint(MINIMAL.replace(right, wrong)))
        .startsWith("firn.yaml, line " + place + " ")
        .contains(help);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          name: other                         | name                          | already set on line 1
          mask-key: hunter2                   | mask-key                      | fewer than 32 characters
          cache_dir: x                        | cache_dir                     | Did you mean "cache-dir"?
          commit: {maxrows: 1}                | commit.maxrows                | Did you mean "max-rows"?
          commit: {max-rows: 0}               | commit.max-rows               | from 1 to
          commit: {max-rows: 1e6}             | commit.max-rows               | a whole number
          commit: {interval: 10}              | commit.interval               | with a unit
          commit: {interval: 0s}              | commit.interval               | above zero
          commit: 10s                         | commit                        | a mapping
          compatibility: backwards            | compatibility                 | Did you mean "backward"?
          recopy-max-size: 100                | recopy-max-size               | with a unit
          copy: {workers: 0}                  | copy.workers                  | from 1 to 32
          copy: {max_rate: 1MB/s}             | copy.max_rate                 | Did you mean "max-rate"?
          copy: {max-rate: 50MB}              | copy.max-rate                 | such as 50MB/s
          copy: {max-rate: 50Mbit/s}          | copy.max-rate                 | such as 50MB/s
          copy: {max-rate: 0MB/s}             | copy.max-rate                 | Leave it out for no limit
          tables: []                          | tables                        | Leave it out
          tables: {match: a.b}                | tables                        | a list
          tables: [a.b]                       | tables[0]                     | a mapping
          tables: [{to: a.b}]                 | tables[0]                     | the key match
          tables: [{match: orders}]           | tables[0].match               | Did you mean "public.orders"?
          tables: [{match: a.*, to: a.b}]     | tables[0].to                  | match must name one
          maintenance: {retian: 1d}           | maintenance.retian            | Did you mean "retain"?
          maintenance: {dead-percent: 0}      | maintenance.dead-percent      | from 1 to 100
          tables: [{match: a.b, mode: log}]   | tables[0].mode                | upsert, append
          tables: [{match: a.b, operations: [create]}]               | tables[0].operations    | needs mode: append
          tables: [{match: a.b, mode: append, operations: []}]       | tables[0].operations    | is empty
          tables: [{match: a.b, mode: append, operations: [updates]}] | tables[0].operations[0] | Did you mean "update"?
          tables: [{match: a.b, mode: append, deletes: soft}]        | tables[0].deletes       | cannot go with mode: append
          tables: [{match: a.b, mode: append, history: true}]        | tables[0].history       | cannot go with mode: append
          tables: [{match: a.b, shared: true, history: true}]        | tables[0].history       | cannot go with shared
          tables: [{match: a.b, version-column: v, history: true}]   | tables[0].history       | cannot go with version-column
          '  pasword: x'                      | source.pasword                | Did you mean "password"?
          '  reader: debezum'                 | source.reader                 | Did you mean "debezium"?
          '  debezium: {snapshot.mode: x}'    | source.debezium.snapshot.mode | is refused
          '  debezium: {max.batch.size: big}' | source.debezium.max.batch.size | a whole number
          """)
  void inAnOptionalKey(String line, String key, String help) {
    assertThat(file.complaint(MINIMAL + line))
        .startsWith("firn.yaml, line 7: " + key + " ")
        .contains(help);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          notify: {url: "ftp://127.0.0.1/s3cret"}        | notify.url must be an http
          notify: {url: "http://127.0.0.1/s3cret x"}     | notify.url must be an http
          notify: {url: "http://127.0.0.1:99999/s3cret"} | notify.url must be an http
          notify: {url: "127.0.0.1/s3cret"}              | notify.url must be an http
          notify: {uri: "http://127.0.0.1/s3cret"}       | Did you mean "url"?
          notify: http://127.0.0.1/s3cret                | a mapping
          notify: {url: "http://127.0.0.1/s3cret"        | firn.yaml
          """)
  void inAWebhookWhoseUrlIsASecret(String line, String help) {
    assertThat(file.complaint(MINIMAL + line)).contains(help).doesNotContain("s3cret");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          partition_by: [a]                     | partition_by      | Did you mean "partition-by"?
          partition-by: a                       | partition-by      | a list
          partition-by: [days(a)]               | partition-by[0]   | Did you mean "day"?
          partition-by: [bucket(4, a)]          | partition-by[0]   | in quotes
          to: Sales.Orders                      | to                | lower-case
          to: firn_meta.orders                  | to                | outside firn_meta
          merge: nonnull                        | merge             | Did you mean "non-null"?
          deletes: sofft                        | deletes           | Did you mean "soft"?
          shared: yes                           | shared            | true, false
          columns: {a: {exlude: true}}          | columns.a.exlude  | Did you mean "exclude"?
          columns: {a: {mask: sha}}             | columns.a.mask    | Did you mean "sha256"?
          columns: {a: {mask: hmac-sha256}}     | columns.a.mask    | needs a secret in mask-key
          new-columns: yes                      | new-columns       | hold, include
          columns: {a: {mask: }}                | columns.a.mask    | a single value
          columns: {a: }                        | columns.a         | a mapping
          columns: {a: {type: int, mask: x}}    | columns.a         | exactly one
          columns: {a: {type: strng}}           | columns.a.type    | Did you mean "string"?
          columns: {a: {type: "decimal(39,0)"}} | columns.a.type    | from 1 to 38
          properties: {firn.position: x}        | properties.firn.position | reserved
          properties: {format-version: 2}       | properties.format-version | reserved
          """)
  void inATable(String line, String key, String help) {
    assertThat(file.complaint(MINIMAL + "tables:\n  - match: a.b\n    " + line))
        .startsWith("firn.yaml, line 9: tables[0]." + key + " ")
        .contains(help);
  }

  @ParameterizedTest
  @CsvSource({"a.b, a.b", "*, a.b", "a.*, a.b?", "?.b, a.b", "*.*, a.*"})
  void aHidingRuleThatAnEarlierOneShadows(String earlier, String later) {
    assertThat(file.complaint(MINIMAL + twoRules(earlier, later)))
        .startsWith("firn.yaml, line 9: this rule would not hide card")
        .contains("line 8", "Move this rule above");
  }

  @ParameterizedTest
  @CsvSource({"a.b, a.c", "a.b, *", "a.?, a.*"})
  void aHidingRuleThatCanStillMatchIsNoMistake(String earlier, String later) throws Exception {
    assertThat(file.load(MINIMAL + twoRules(earlier, later)).tables().get(1).hiddenNames())
        .containsExactly("card");
  }

  @Test
  void aStrongerRuleBelowAWeakerOne() {
    assertThat(
            file.complaint(
                MINIMAL
                    + twoRules("a.b", "a.b")
                        .replace(
                            "- match: 'a.b'", "- {match: a.b, columns: {card: {mask: sha256}}}")))
        .contains("would not hide card");
  }

  private static String twoRules(String earlier, String later) {
    return "tables:\n- match: '%s'\n- {match: '%s', columns: {card: {exclude: true}}}"
        .formatted(earlier, later);
  }

  @Test
  void inTheLakeOptions() {
    assertThat(file.complaint(MINIMAL.replace("./lake", "./lake\n  format-version: 1")))
        .contains("line 4: lake.format-version", "from 2 to 3");
    assertThat(file.complaint(MINIMAL.replace("./lake", "./lake\n  namespace-prefix: Raw-")))
        .contains("line 4: lake.namespace-prefix", "lower-case");
  }

  @Test
  void aKeyThatIsLikeNoOtherGetsNoSuggestion() {
    assertThat(file.complaint(MINIMAL + "commit: {zzz: 1}"))
        .contains("commit.zzz", "interval, max-rows")
        .doesNotContain("Did you mean");
  }

  @Test
  void aNameThatIsTooLongIsNotSuggestedBack() {
    assertThat(file.complaint(MINIMAL.replace("name: shop", "name: " + "a".repeat(49))))
        .contains("up to 48")
        .doesNotContain("Did you mean");
  }

  @Test
  void inTheYamlItself() {
    assertThat(file.complaint("# nothing\n")).contains("line 1", "is empty");
    assertThat(file.complaint(MINIMAL.replace("  path", "\tpath"))).contains("line 3", "not tabs");
    assertThat(file.complaint(MINIMAL + " reader: debezium")).contains("line 7", "indentation");
    assertThat(file.complaint(MINIMAL + "cache-dir: 'x")).contains("line 7", "not closed");
    assertThat(file.complaint(MINIMAL + "commit: {interval: ${T}}")).contains("line 7", "quotes");
    assertThat(file.complaint(MINIMAL + "tables:\n- match: *.t")).contains("line 8", "quotes");
    assertThat(file.complaint(MINIMAL + "---\n" + MINIMAL)).contains("line 8", "one pipeline");
  }

  @Test
  void whatCameAlongFromAWebPageIsNamed() {
    assertThatThrownBy(() -> PipelineFile.parse("```yaml\nname: a\n```\n", Path.of("f"), Map.of()))
        .hasMessage("f, line 1: the file has a Markdown fence. Remove that line.");
    assertThatThrownBy(
            () ->
                PipelineFile.parse(
                    "lake:\n  path:\u00a0a\n  format-version: 3\n", Path.of("f"), Map.of()))
        .hasMessageStartingWith("f, line 2: the file has a no-break space.");
  }
}
