package dev.firn.query;

import dev.firn.engine.config.LakeSettings;
import dev.firn.engine.config.PipelineFile;
import dev.firn.servers.LocalS3;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;

/** The catalogs and stores on which Firn must give the same results. */
enum CatalogKind {
  SQLITE,
  POSTGRES,
  /** In format version 2, where the server checks less than in 3. */
  REST,
  POSTGRES_ON_S3,
  /** Firn has no keys to the store but those that the catalog vends. */
  REST_ON_S3,
  /** Only if {@code firn.glue.port} names a stand-in for Glue on loopback, such as moto's. */
  GLUE_ON_S3;

  static final Map<String, String> KEYS =
      Map.of("s3.access-key-id", LocalS3.ACCESS_KEY, "s3.secret-access-key", LocalS3.SECRET_KEY);

  private static final Integer GLUE_PORT = Integer.getInteger("firn.glue.port");

  static Stream<CatalogKind> available() {
    return Stream.of(values()).filter(kind -> kind != GLUE_ON_S3 || GLUE_PORT != null);
  }

  /** A fresh source, and an empty lake of this kind. */
  Deployment open() {
    return new Deployment(this);
  }

  /** A pipeline, with the servers of its lake. */
  static final class Deployment implements AutoCloseable {
    final PostgresPipeline pipeline;
    final Map<String, String> properties = new HashMap<>();
    RestCatalogServer rest;
    PostgresTestDatabase database;

    private Deployment(CatalogKind kind) {
      LocalS3 s3 = kind.name().endsWith("S3") ? SharedServers.s3() : null;
      pipeline = new PostgresPipeline();
      if (s3 == null) {
        properties.put("warehouse", "file://" + pipeline.lake().folder());
      } else {
        s3.createBucket(pipeline.name());
        properties.put("warehouse", "s3://" + pipeline.name() + "/lake");
        properties.put("s3.endpoint", s3.endpoint());
        properties.put("s3.path-style-access", "true");
        properties.put("client.region", LocalS3.REGION);
        properties.putAll(KEYS);
      }
      switch (kind) {
        case SQLITE -> {
          return;
        }
        case POSTGRES, POSTGRES_ON_S3 -> inPostgres();
        case REST, REST_ON_S3 -> inRest(s3 != null);
        case GLUE_ON_S3 -> inGlue();
      }
      pipeline.lakeKeys(kind == REST ? "format-version: 2" : "").catalog(properties);
    }

    /** Gives the pipeline these properties besides the usual ones, or instead. */
    LakeSettings with(Map<String, String> changes) {
      Map<String, String> changed = new HashMap<>(properties);
      changed.putAll(changes);
      pipeline.catalog(changed);
      return settings();
    }

    LakeSettings settings() {
      return PipelineFile.load(pipeline.file(), Map.of()).lake();
    }

    @Override
    public void close() throws SQLException {
      try (PostgresTestDatabase catalog = database;
          RestCatalogServer server = rest) {
        pipeline.close();
      }
    }

    private void inPostgres() {
      database = new PostgresTestDatabase(SharedServers.postgres(), "UTF8");
      properties.put("type", "jdbc");
      properties.put(
          "uri", "jdbc:postgresql://127.0.0.1:" + database.server().port() + "/" + database.name());
      properties.put("jdbc.user", "postgres");
      properties.put("jdbc.password", "the-database-password");
    }

    private void inRest(boolean vends) {
      rest = new RestCatalogServer(pipeline.folder(), properties);
      properties.put("type", "rest");
      properties.put("uri", rest.uri());
      properties.put("credential", "firn:" + RestCatalogServer.SECRET);
      if (vends) {
        // Trino insists on a session token, and the store has none to give.
        Map<String, String> vended = new HashMap<>(KEYS);
        vended.put("s3.session-token", "");
        rest.vend(vended);
        properties.keySet().removeAll(KEYS.keySet());
        properties.put("header.X-Iceberg-Access-Delegation", "vended-credentials");
      }
    }

    private void inGlue() {
      // The stand-in has one catalog for all tests.
      String endpoint = "http://127.0.0.1:" + GLUE_PORT;
      try {
        var reset =
            (HttpURLConnection) URI.create(endpoint + "/moto-api/reset").toURL().openConnection();
        reset.setRequestMethod("POST");
        reset.getInputStream().close();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      properties.put("type", "glue");
      properties.put("glue.endpoint", endpoint);
    }
  }
}
