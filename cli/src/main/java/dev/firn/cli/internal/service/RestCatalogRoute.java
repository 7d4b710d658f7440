package dev.firn.cli.internal.service;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.config.LakeSettings;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NoSuchNamespaceException;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.apache.iceberg.rest.CatalogHandlers;
import org.apache.iceberg.rest.Endpoint;
import org.apache.iceberg.rest.RESTUtil;
import org.apache.iceberg.rest.responses.ConfigResponse;
import org.apache.iceberg.rest.responses.ConfigResponseParser;
import org.apache.iceberg.rest.responses.LoadTableResponse;
import org.apache.iceberg.rest.responses.LoadTableResponseParser;
import org.eclipse.jetty.http.HttpHeader;
import org.eclipse.jetty.server.Request;
import org.jspecify.annotations.Nullable;

/**
 * Serves the read-only part of Iceberg's REST protocol for an embedded lake.
 *
 * <p>Each request for a table asks the catalog for its current metadata file, so no response is
 * stale. That file never changes, so its path gives the ETag, and its response is built only once.
 */
final class RestCatalogRoute implements WebServer.Route, AutoCloseable {
  static final String PATH = "/iceberg";

  private static final long CACHE_BYTES = 32L << 20;
  private static final Pattern NAMESPACES =
      Pattern.compile(
          PATH
              + "/v1/namespaces(?:/(?<namespace>[^/]+)(?<tables>/tables(?:/(?<table>[^/]+))?)?)?/?");
  private static final List<Endpoint> ENDPOINTS =
      List.of(
          Endpoint.V1_LIST_NAMESPACES,
          Endpoint.V1_LOAD_NAMESPACE,
          Endpoint.V1_NAMESPACE_EXISTS,
          Endpoint.V1_LIST_TABLES,
          Endpoint.V1_LOAD_TABLE,
          Endpoint.V1_TABLE_EXISTS);

  /** A table, and the response that was last built for it. */
  private record CachedTable(TableOperations operations, String etag, HttpReply reply) {}

  private final LakeSettings settings;
  private final Cache<TableIdentifier, CachedTable> tables =
      Caffeine.newBuilder()
          .maximumWeight(CACHE_BYTES)
          .<TableIdentifier, CachedTable>weigher((id, loaded) -> loaded.reply.body().capacity())
          .build();
  private @Nullable Lake lake;

  RestCatalogRoute(LakeSettings settings) {
    this.settings = settings;
  }

  /**
   * Refuses any other catalog. It has its own server, and may hold tables that Firn must not
   * expose.
   */
  static void requireEmbedded(LakeSettings settings) {
    if (settings.folder().isEmpty()) {
      throw new FirnException.BadSettings(
          "Firn serves only an embedded lake. Readers can use the lake's own catalog: firn"
              + " trino-config");
    }
  }

  @Override
  public HttpReply answer(Request request) {
    requireEmbedded(settings);
    if (!List.of("GET", "HEAD").contains(request.getMethod())) {
      return HttpReply.error(403, "ForbiddenException", "Firn's catalog is read-only.");
    }
    String path = request.getHttpURI().getPath();
    if (path.equals(PATH + "/v1/config")) {
      return HttpReply.of(
          200,
          HttpReply.JSON,
          ConfigResponseParser.toJson(ConfigResponse.builder().withEndpoints(ENDPOINTS).build()));
    }
    Matcher resource = NAMESPACES.matcher(path);
    if (!resource.matches()) {
      return HttpReply.error(
          404,
          "NotFoundException",
          "Firn's catalog has namespaces and tables, under " + PATH + "/v1.");
    }
    try {
      HttpReply reply = read(request, resource);
      return request.getMethod().equals("HEAD") && reply.status() == 200
          ? HttpReply.empty(204)
          : reply;
    } catch (NoSuchNamespaceException | NoSuchTableException e) {
      return HttpReply.error(404, e.getClass().getSimpleName(), String.valueOf(e.getMessage()));
    }
  }

  @Override
  public synchronized void close() {
    if (lake != null) {
      lake.close();
    }
  }

  private HttpReply read(Request request, Matcher resource) {
    Lake open = lake();
    ObjectNode json = JsonNodeFactory.instance.objectNode();
    if (resource.group("namespace") == null) {
      String parent =
          Objects.requireNonNullElse(
              Request.extractQueryParameters(request).getValue("parent"), "");
      ArrayNode list = json.putArray("namespaces");
      if (open != null) {
        open.namespaces()
            .listNamespaces(
                parent.isEmpty() ? Namespace.empty() : RESTUtil.namespaceFromQueryParam(parent))
            .forEach(namespace -> addLevels(namespace, list.addArray()));
      }
      return HttpReply.json(json);
    }
    Namespace namespace =
        RESTUtil.decodeNamespace(resource.group("namespace").replace("%1f", "%1F"), "%1F");
    if (resource.group("table") != null) {
      TableIdentifier id =
          TableIdentifier.of(namespace, RESTUtil.decodeString(resource.group("table")));
      if (open == null) {
        throw new NoSuchTableException("Table does not exist: %s", id);
      }
      CachedTable table =
          requireNonNull(tables.asMap().compute(id, (unused, last) -> load(open, id, last)));
      return request.getHeaders().getCSV(HttpHeader.IF_NONE_MATCH, true).contains(table.etag)
          ? HttpReply.empty(304).withHeader("ETag", table.etag)
          : table.reply;
    }
    if (open == null) {
      throw new NoSuchNamespaceException("Namespace does not exist: %s", namespace);
    }
    if (resource.group("tables") == null) {
      addLevels(namespace, json.putArray("namespace"));
      CatalogHandlers.loadNamespace(open.namespaces(), namespace)
          .properties()
          .forEach(json.putObject("properties")::put);
    } else {
      ArrayNode list = json.putArray("identifiers");
      open.catalog()
          .listTables(namespace)
          .forEach(
              id ->
                  addLevels(
                      namespace, list.addObject().put("name", id.name()).putArray("namespace")));
    }
    return HttpReply.json(json);
  }

  private static CachedTable load(Lake lake, TableIdentifier id, @Nullable CachedTable last) {
    TableOperations operations =
        last != null && tryRefresh(last.operations) ? last.operations : operations(lake, id);
    TableMetadata metadata = operations.current();
    String etag =
        "\"" + UUID.nameUUIDFromBytes(metadata.metadataFileLocation().getBytes(UTF_8)) + "\"";
    if (last != null && last.etag.equals(etag)) {
      return last;
    }
    String json =
        LoadTableResponseParser.toJson(
            LoadTableResponse.builder().withTableMetadata(metadata).build());
    return new CachedTable(
        operations, etag, HttpReply.of(200, HttpReply.JSON, json).withHeader("ETag", etag));
  }

  private static TableOperations operations(Lake lake, TableIdentifier id) {
    // Iceberg takes a name such as orders.files for a metadata table, which has no operations.
    if (lake.catalog().loadTable(id) instanceof BaseTable table) {
      return table.operations();
    }
    throw new NoSuchTableException("Table does not exist: %s", id);
  }

  private static boolean tryRefresh(TableOperations operations) {
    try {
      operations.refresh();
      return true;
    } catch (NoSuchTableException | IllegalStateException droppedOrReplaced) {
      return false;
    }
  }

  private static void addLevels(Namespace namespace, ArrayNode target) {
    Arrays.stream(namespace.levels()).forEach(target::add);
  }

  /** Null until a sync has made the lake. */
  private synchronized @Nullable Lake lake() {
    if (lake == null && settings.exists()) {
      lake = settings.open();
    }
    return lake;
  }
}
