package dev.firn.engine.config;

import static dev.firn.engine.config.PipelineText.MINIMAL;
import static java.nio.charset.StandardCharsets.UTF_16;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.embedded.EmbeddedLake;
import dev.firn.engine.config.PipelineSettings.CommitSettings;
import dev.firn.source.config.SchemaCompatibility;
import dev.firn.source.config.TableRule;
import dev.firn.source.config.TableRule.ColumnRule;
import dev.firn.source.config.WriteMode;
import dev.firn.source.table.Mask;
import dev.firn.source.table.TableName;
import dev.firn.writer.maintenance.TableMaintenance;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PipelineFileTest {
  @TempDir Path folder;
  private PipelineText file;

  @BeforeEach
  void withSomeVariables() {
    file = new PipelineText(folder, Map.of("SET", "a$1\\${SET}: #", "EMPTY", "", "ROWS", "7"));
  }

  @Test
  void everyDefault() throws IOException {
    assertThat(file.load(MINIMAL))
        .isEqualTo(
            new PipelineSettings(
                "shop",
                PipelineText.postgres(Map.of("url", "postgresql://app@127.0.0.1:5432/shop")),
                new LakeSettings(new EmbeddedLake(folder.resolve("lake")), 3, ""),
                new CommitSettings(Duration.ofSeconds(10), 500_000),
                CopySettings.DEFAULT,
                new MaintenanceSettings(
                    true,
                    Duration.ofSeconds(60),
                    new TableMaintenance.Retention(
                        Duration.ofDays(3), Duration.ofDays(14), Duration.ofDays(3)),
                    8,
                    20),
                folder.resolve(".firn-cache"),
                100L << 30,
                Optional.empty(),
                List.of(
                    new TableRule(
                        "*",
                        null,
                        List.of(),
                        Map.of(),
                        false,
                        WriteMode.PLAIN,
                        Set.of(),
                        false,
                        SchemaCompatibility.BACKWARD,
                        Map.of(),
                        folder.resolve("firn.yaml").toString())),
                new ServiceSettings(false, Optional.empty(), Optional.empty()),
                Optional.empty(),
                Optional.empty()));
  }

  @Test
  void everyKeyOfAPipeline() throws IOException {
    PipelineSettings settings =
        file.load(
            """
            name: shop_2
            source:
              type: postgres
              url: postgresql://app@127.0.0.1:6432/shop
              password: secret
              reader: direct
              publication: by_the_dba
              debezium: {max.batch.size: 2_048, custom.metric.tags: team=data}
            lake: {path: /data/lake, format-version: 2, namespace-prefix: raw_}
            commit: {interval: 1.5m, max-rows: "${ROWS}"}
            maintenance: {enabled: false, budget: 2m, retain: 1d, consumer-retain: 2d, orphan-age: 5d, min-files: 3, dead-percent: 9}
            compatibility: full
            recopy-max-size: 2 TB
            copy: {workers: 3, max-rate: 1.5 MB/s}
            cache-dir: ~/cache/../firn
            """);

    assertThat(settings.name()).isEqualTo("shop_2");
    assertThat(settings.source())
        .isEqualTo(
            PipelineText.postgres(
                Map.of(
                    "url",
                    "postgresql://app:secret@127.0.0.1:6432/shop",
                    "reader",
                    "direct",
                    "debezium",
                    Map.of("max.batch.size", "2048", "custom.metric.tags", "team=data"),
                    "publication",
                    "by_the_dba")));
    assertThat(settings.lake())
        .isEqualTo(new LakeSettings(new EmbeddedLake(Path.of("/data/lake")), 2, "raw_"));
    assertThat(settings.commit()).isEqualTo(new CommitSettings(Duration.ofSeconds(90), 7));
    assertThat(settings.tables().get(0).compatibility()).isEqualTo(SchemaCompatibility.FULL);
    assertThat(settings.maintenance())
        .isEqualTo(
            new MaintenanceSettings(
                false,
                Duration.ofMinutes(2),
                new TableMaintenance.Retention(
                    Duration.ofDays(1), Duration.ofDays(2), Duration.ofDays(5)),
                3,
                9));
    assertThat(settings.copy()).isEqualTo(new CopySettings(3, OptionalLong.of(3 << 19)));
    assertThat(settings.recopyMaxBytes()).isEqualTo(2L << 40);
    assertThat(settings.cacheFolder()).isEqualTo(Path.of(System.getProperty("user.home"), "firn"));
  }

  @Test
  void everyKeyOfATable() throws IOException {
    List<TableRule> rules =
        file.load(
                MINIMAL
                    + """
                    compatibility: forward
                    tables:
                      - match: public.Orders
                        to: sales.orders
                        partition-by: [region, day(at), "bucket(16, id)", "truncate(code, 2)"]
                        columns: {card: {exclude: true}, email: {mask: sha256}, rate: {type: "decimal(20, 12)"}}
                        merge: non-null
                        deletes: soft
                        shared: true
                        compatibility: none
                        properties: {write.parquet.compression-codec: GZIP, comment: Orders}
                      - {match: public.*, merge: replace, deletes: hard}
                    """)
            .tables();

    TableRule rule = rules.get(0);
    assertThat(rule.to()).isEqualTo(TableIdentifier.of("sales", "orders"));
    assertThat(rule.partitionBy().stream().map(term -> term.transform() + " " + term.column()))
        .containsExactly("identity region", "day at", "bucket[16] id", "truncate[2] code");
    assertThat(rule.columns())
        .isEqualTo(
            Map.of(
                "card", ColumnRule.EXCLUDED,
                "email", ColumnRule.masked(Mask.SHA256),
                "rate", ColumnRule.typed(Types.DecimalType.of(20, 12), "")));
    assertThat(rule.mergeRules())
        .containsExactlyInAnyOrder(
            TableRule.MergeRule.NULL_KEEPS_VALUE, TableRule.MergeRule.SOFT_DELETES);
    assertThat(rule.shared()).isTrue();
    assertThat(rule.compatibility()).isEqualTo(SchemaCompatibility.NONE);
    assertThat(rule.properties())
        .isEqualTo(Map.of("write.parquet.compression-codec", "gzip", "comment", "Orders"));
    assertThat(rule.origin()).endsWith("firn.yaml, line 9");
    assertThat(rules.get(1).mergeRules()).isEmpty();
    assertThat(rules.get(1).compatibility()).isEqualTo(SchemaCompatibility.FORWARD);
  }

  @ParameterizedTest
  @CsvSource({"a,log_1,a.log_?", "a,log_12,a.*", "b,x$,*.x$", "A,t,", "ab,t,"})
  void theFirstMatchingGlobWins(String schema, String table, String match) throws IOException {
    PipelineSettings settings =
        file.load(MINIMAL + "tables: [{match: 'a.log_?'}, {match: a.*}, {match: '*.x$'}]");

    assertThat(settings.ruleFor(new TableName(schema, table)).map(TableRule::match).orElse(null))
        .isEqualTo(match);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          ${SET}              | a$1\\${SET}: #
          <${ROWS}${ROWS}>    | <77>
          ${ROWS:-other}      | 7
          ${UNSET:-a:b}       | a:b
          ${EMPTY:-other}     | other
          x${EMPTY}${UNSET:-} | x
          $${SET}             | ${SET}
          $SET$$              | $SET$$
          """)
  void variablesAreFilledInOnce(String written, String meant) throws IOException {
    assertThat(file.load(MINIMAL + "  password: " + written).source())
        .isEqualTo(
            PipelineText.postgres(
                Map.of("url", "postgresql://app@127.0.0.1/shop", "password", meant)));
  }

  @ParameterizedTest
  @CsvSource({"500ms,PT0.5S", "10 s,PT10S", "5m,PT5M", "5min,PT5M", "1H,PT1H", "3d,PT72H"})
  void timesTakeAUnit(String written, Duration meant) {
    assertThat(PipelineFile.parseDuration(written)).contains(meant);
  }

  @Test
  void aFileFromWindowsReadsTheSameAndKeepsItsLineNumbers() throws IOException {
    String text = "\uFEFF" + MINIMAL.replace("\n", "\r\n");

    assertThat(file.load(text)).isEqualTo(file.load(MINIMAL));
    assertThat(file.complaint(text + "comit: {}\r\n")).startsWith("firn.yaml, line 7: comit");
  }

  @Test
  void aKeyWithoutAValueCountsAsLeftOut() throws IOException {
    assertThat(file.load(MINIMAL + "  password:\ncommit:\ncache-dir: ~\n"))
        .isEqualTo(file.load(MINIMAL));
  }

  @Test
  void aFileThatCannotBeReadSaysWhy() throws IOException {
    Path wide = Files.writeString(folder.resolve("wide.yaml"), MINIMAL, UTF_16);

    Map.of(wide, "Save it as UTF-8", folder.resolve("none"), "-c FILE", folder, "Cannot read")
        .forEach(
            (path, why) ->
                assertThatThrownBy(() -> PipelineFile.load(path, Map.of()))
                    .isInstanceOf(FirnException.BadSettings.class)
                    .hasMessageContaining(why));
  }
}
