package dev.firn.query;

import static java.util.stream.Collectors.joining;

import dev.firn.benchmarks.cloud.ReferenceCatalog;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import java.util.function.ToIntFunction;
import java.util.stream.Stream;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.MetadataUpdate;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableMetadataParser;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.RESTException;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.Endpoint;
import org.apache.iceberg.rest.HTTPHeaders;
import org.apache.iceberg.rest.HTTPRequest;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTResponse;
import org.apache.iceberg.rest.credentials.ImmutableCredential;
import org.apache.iceberg.rest.requests.CommitTransactionRequest;
import org.apache.iceberg.rest.requests.UpdateTableRequest;
import org.apache.iceberg.rest.responses.ConfigResponse;
import org.apache.iceberg.rest.responses.ErrorResponse;
import org.apache.iceberg.rest.responses.LoadTableResponse;
import org.apache.iceberg.rest.responses.OAuthTokenResponse;

/**
 * Iceberg's reference REST catalog on loopback. It asks for an OAuth token, and vends credentials
 * to clients that ask for them.
 */
final class RestCatalogServer implements AutoCloseable {
  static final String SECRET = "the-client-secret";
  static final String TOKEN = "the-issued-token";

  private final JdbcCatalog backend;
  private final ReferenceCatalog server;
  private final Queue<String> requests = new ConcurrentLinkedQueue<>();
  private volatile Map<String, String> vended = Map.of();
  private volatile ToIntFunction<String> failBefore = request -> 0;
  private volatile ToIntFunction<String> failAfter = request -> 0;

  private volatile boolean strict;
  private volatile int statisticsRefusal;
  private volatile int sortOrderRefusal;
  private volatile boolean listsTransactions = true;
  private volatile int maxMetadataBytes = Integer.MAX_VALUE;
  private final Queue<String> violations = new ConcurrentLinkedQueue<>();

  /** The properties name a warehouse, and how the server itself reaches it. */
  RestCatalogServer(Path folder, Map<String, String> storage) {
    server = new ReferenceCatalog(folder.resolve("rest.db"), storage, Adapter::new);
    backend = server.backend();
  }

  String uri() {
    return "http://127.0.0.1:" + server.port();
  }

  void vend(Map<String, String> credentials) {
    vended = credentials;
  }

  /** Answers requests such as {@code GET v1/config} with a status, unless that is 0. */
  void failBefore(ToIntFunction<String> status) {
    failBefore = status;
  }

  /** The same, having done what was asked. */
  void failAfter(ToIntFunction<String> status) {
    failAfter = status;
  }

  /**
   * From now on refuses two snapshots in an update as Unity Catalog does, large metadata as BigLake
   * does, and a drop without a purge as S3 Tables does.
   */
  void enforceLimits(int metadataBytes) {
    strict = true;
    maxMetadataBytes = metadataBytes;
  }

  /** Tells the clients that connect from now on that it has no endpoint for transactions. */
  void hideTransactions() {
    listsTransactions = false;
  }

  /** From now on rejects every update that sets statistics, with this status. */
  void refuseStatistics(int status) {
    statisticsRefusal = status;
  }

  /** The same for every update that adds a sort order. */
  void refuseSortOrders(int status) {
    sortOrderRefusal = status;
  }

  /** The updates that those limits have refused. */
  List<String> violations() {
    return List.copyOf(violations);
  }

  /** Expires all old snapshots, except like S3 Tables in a table that has a tag or a branch. */
  void expireSnapshots() {
    for (Namespace namespace : backend.listNamespaces()) {
      for (TableIdentifier id : backend.listTables(namespace)) {
        Table table = backend.loadTable(id);
        if (table.refs().keySet().equals(Set.of("main"))) {
          table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(1).commit();
        }
      }
    }
  }

  /** The requests since the last call. */
  List<String> takeRequests() {
    return Stream.generate(requests::poll).takeWhile(Objects::nonNull).toList();
  }

  @Override
  public void close() {
    server.close();
  }

  private final class Adapter extends RESTCatalogAdapter {
    Adapter(Catalog tables) {
      super(tables);
    }

    @Override
    protected <T extends RESTResponse> T execute(
        HTTPRequest request,
        Class<T> type,
        Consumer<ErrorResponse> errors,
        Consumer<Map<String, String>> headers) {
      String line = request.method() + " " + request.path();
      requests.add(line);
      if (line.endsWith("oauth/tokens")) {
        Map<?, ?> form = (Map<?, ?>) request.body();
        // As careless servers do, it repeats what it was sent.
        fail(SECRET.equals(form.get("client_secret")) ? 0 : 401, "refused " + form, errors);
        return type.cast(
            OAuthTokenResponse.builder().withToken(TOKEN).withTokenType("Bearer").build());
      }
      String login = header(request, "Authorization");
      fail(login.equals("Bearer " + TOKEN) ? 0 : 401, "refused " + login, errors);
      fail(failBefore.applyAsInt(line), "on cue", errors);
      if (hasUpdate(request.body(), MetadataUpdate.AddSortOrder.class)) {
        fail(sortOrderRefusal, "Unsupported update: add-sort-order", errors);
      }
      if (hasUpdate(request.body(), MetadataUpdate.SetStatistics.class)) {
        fail(statisticsRefusal, "Unsupported update: set-statistics", errors);
      }
      if (strict) {
        checkLimits(request, line, errors);
      }
      T response = super.execute(request, type, errors, unused -> {});
      fail(failAfter.applyAsInt(line), "on cue", errors);
      if (response instanceof ConfigResponse config && !listsTransactions) {
        List<Endpoint> endpoints = new ArrayList<>(config.endpoints());
        endpoints.remove(Endpoint.V1_COMMIT_TRANSACTION);
        return type.cast(ConfigResponse.builder().withEndpoints(endpoints).build());
      }
      if (response instanceof LoadTableResponse table
          && header(request, "X-Iceberg-Access-Delegation").contains("vended-credentials")) {
        return type.cast(
            LoadTableResponse.builder()
                .withTableMetadata(table.tableMetadata())
                .addCredential(
                    ImmutableCredential.builder()
                        .prefix(table.tableMetadata().location())
                        .config(vended)
                        .build())
                .build());
      }
      return response;
    }

    private static boolean hasUpdate(Object body, Class<? extends MetadataUpdate> kind) {
      return body instanceof CommitTransactionRequest transaction
          ? transaction.tableChanges().stream().anyMatch(each -> hasUpdate(each, kind))
          : body instanceof UpdateTableRequest update
              && update.updates().stream().anyMatch(kind::isInstance);
    }

    private void checkLimits(HTTPRequest request, String line, Consumer<ErrorResponse> errors) {
      if (line.matches("DELETE .*/tables/.*")
          && !"true".equals(request.queryParameters().get("purgeRequested"))) {
        fail(400, "A table can only be dropped with a purge", errors);
      }
      if (request.body() instanceof UpdateTableRequest update) {
        String[] path = request.path().split("/", -1);
        checkLimits(TableIdentifier.of(path[2], path[4]), update, line, errors);
      } else if (request.body() instanceof CommitTransactionRequest transaction) {
        transaction
            .tableChanges()
            .forEach(update -> checkLimits(update.identifier(), update, line, errors));
      }
    }

    private void checkLimits(
        TableIdentifier id,
        UpdateTableRequest update,
        String line,
        Consumer<ErrorResponse> errors) {
      if (update.updates().stream().filter(MetadataUpdate.AddSnapshot.class::isInstance).count()
          > 1) {
        violations.add(line + " has several snapshots");
        fail(409, "Adding multiple snapshots in a single update is not supported.", errors);
      }
      BaseTable table = (BaseTable) backend.loadTable(id);
      TableMetadata.Builder next = TableMetadata.buildFrom(table.operations().current());
      int bytes;
      try {
        update.updates().forEach(change -> change.applyTo(next));
        bytes = TableMetadataParser.toJson(next.build()).length();
      } catch (RuntimeException refusedAnyway) {
        return;
      }
      if (bytes > maxMetadataBytes) {
        violations.add(line + " makes " + bytes + " bytes");
        fail(400, "The metadata file is too large", errors);
      }
    }

    private static String header(HTTPRequest request, String name) {
      return request.headers().entries(name).stream()
          .map(HTTPHeaders.HTTPHeader::value)
          .collect(joining());
    }

    private static void fail(int status, String message, Consumer<ErrorResponse> errors) {
      if (status != 0) {
        errors.accept(
            ErrorResponse.builder()
                .responseCode(status)
                .withType("Cued")
                .withMessage(message)
                .build());
        throw new RESTException("%s", message);
      }
    }
  }
}
