package dev.firn.engine.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.remote.RemoteLake;
import dev.firn.source.config.ConfigNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LakeSettingsTest {
  @TempDir Path folder;

  @Test
  void propertiesMayBeNestedOrDotted() {
    assertThat(
            read("{catalog: {type: glue, warehouse: 's3://b', s3: {sse: {type: kms}},"
                    + " client.region: x}}")
                .address())
        .isEqualTo(
            new RemoteLake(
                Map.of(
                    "type",
                    "glue",
                    "warehouse",
                    "s3://b",
                    "s3.sse.type",
                    "kms",
                    "client.region",
                    "x")));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
          {path: a, catalog: {type: glue}}                                      | either the key path
          {catalog: {uri: 'http://h'}}                                          | either type
          {catalog: {type: hive}}                                               | catalog-impl
          {catalog: {type: rest, uri: 'http://a:hush@h'}}                       | credential or token
          {catalog: {type: jdbc, uri: 'postgresql://a:hush@h/d'}}               | jdbc:postgresql://host
          {catalog: {type: jdbc, uri: 'jdbc:postgresql://a:hush@h/d'}}          | jdbc.password
          {catalog: {type: glue, warehouse: ./lake}}                            | file:///folder
          {catalog: {type: rest, uri: 'http://h', token:hush}}                  | a colon and a space
          {catalog: {type: rest, uri: 'http://h', token: a,hush}}               | in quotes
          {catalog: {type: rest, uri: 'http://h', s3.a: 1, s3: {a: 2}}}         | set twice
          {catalog: {type: rest, uri: 'http://h', table-default.a.token: hush}} | every reader
          """)
  void aMistakeIsNamedWithoutItsSecret(String lake, String advice) {
    assertThatThrownBy(() -> read(lake))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContainingAll("line 1: lake", advice)
        .hasMessageNotContaining("hush");
  }

  @Test
  void aProbeNamesAFolderThatCannotBeMade() throws IOException {
    Files.createFile(folder.resolve("file"));
    assertThatThrownBy(() -> read("{path: file/lake}").probe(0))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContainingAll(folder.resolve("file").toString(), "lake.path");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          {path: a}                                       | {}                         | 1500000
          {catalog: {type: rest, uri: http://127.0.0.1}}  | {}                         | 900000
          {catalog: {type: rest, uri: http://127.0.0.1}}  | {max-snapshots: 100}       | 900000
          {catalog: {type: rest, uri: http://127.0.0.1}}  | {max-snapshots: 900}       | 1350000
          {catalog: {type: rest, uri: http://127.0.0.1}}  | {max-snapshots: 2000}      | 3000000
          {catalog: {type: rest, uri: http://127.0.0.1}}  | {max-metadata-size: 2MB}   | 2097152
          """)
  void metadataInARestCatalogStaysUnderAMegabyteUnlessAsked(String lake, String keys, long bytes) {
    ConfigNode root = YamlReader.read("firn.yaml", "maintenance: " + keys, Map.of());

    assertThat(
            MaintenanceSettings.read(root.find("maintenance"), read(lake))
                .retention()
                .limit()
                .metadataBytes())
        .isEqualTo(bytes);
  }

  private LakeSettings read(String lake) {
    return LakeSettings.read(
        YamlReader.read("firn.yaml", "lake: " + lake, Map.of()).require("lake"), folder);
  }
}
