package dev.firn.cli.internal.service;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.Lake;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.source.support.JsonTrees;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.util.Map;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RestCatalogRouteTest {
  @Test
  void aNamespaceOfTwoLevelsIsNamedAsTheProtocolSays(@TempDir Path folder) throws Exception {
    int port;
    try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      port = free.getLocalPort();
    }
    PipelineSettings settings =
        PipelineFile.parse(
            """
            name: shop
            source: {type: postgres, url: 'postgresql://app@127.0.0.1:1/shop'}
            lake: {path: ./lake}
            http: {port: %d}
            """
                .formatted(port),
            folder.resolve("firn.yaml"),
            Map.of());
    String base = "http://127.0.0.1:" + port + "/iceberg/v1/namespaces/";
    PipelineService service = PipelineService.startCatalogOnly(settings);
    try (service;
        Lake lake = settings.lake().open()) {
      lake.namespaces().createNamespace(Namespace.of("eu", "shop"));
      Table table =
          lake.catalog()
              .createTable(
                  TableIdentifier.of("eu", "shop", "t"),
                  new Schema(Types.NestedField.optional(1, "id", Types.IntegerType.get())));

      HttpResponse<String> loaded = get(base + "eu%1Fshop/tables/t");
      assertThat(loaded.statusCode()).isEqualTo(200);
      assertThat(JsonTrees.parse(loaded.body()).at("/metadata/table-uuid").asText())
          .isEqualTo(table.uuid().toString());
      assertThat(
              JsonTrees.parse(get(base + "eu%1fshop/tables").body()).at("/identifiers/0/namespace"))
          .hasToString("[\"eu\",\"shop\"]");
      assertThat(get(base + "eu%1Fnone").statusCode()).isEqualTo(404);
    }
  }

  private static HttpResponse<String> get(String url) throws Exception {
    return HttpClient.newHttpClient()
        .send(
            HttpRequest.newBuilder(URI.create(url)).build(), HttpResponse.BodyHandlers.ofString());
  }
}
