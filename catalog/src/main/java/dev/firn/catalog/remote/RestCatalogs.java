package dev.firn.catalog.remote;

import dev.firn.catalog.concurrent.RequestLimit;
import dev.firn.catalog.concurrent.StallLimit;
import dev.firn.catalog.storage.LakeStorage;
import dev.firn.catalog.table.TableFence;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.iceberg.CatalogProperties;
import org.apache.iceberg.MetadataUpdate;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.UpdateRequirement;
import org.apache.iceberg.rest.HTTPClient;
import org.apache.iceberg.rest.RESTCatalog;
import org.apache.iceberg.rest.RESTCatalogProperties;
import org.apache.iceberg.rest.RESTClient;
import org.apache.iceberg.rest.RESTSessionCatalog;
import org.apache.iceberg.rest.RESTUtil;
import org.apache.iceberg.rest.requests.UpdateTableRequest;
import org.apache.iceberg.rest.responses.ConfigResponse;
import org.jspecify.annotations.Nullable;

/**
 * Opens REST catalogs, and makes their commits a compare-and-set.
 *
 * <p>Other catalogs swap one version of a table for another. A REST client sends a list of updates,
 * which the server applies to whatever it has, and Iceberg's client guards only the refs that they
 * set. It would let an expiry remove the snapshot to which a table has just been rolled back, and
 * let a late writer drop a staged copy whose files have just become the table's. So each commit
 * here also requires every ref, the schema, the spec and the sort order that it was built on. The
 * protocol cannot require that a table has no other ref, nor the value of a property.
 */
final class RestCatalogs {
  /**
   * The metadata that this thread's commit is based on. Iceberg's client has no other way to pass
   * it from the commit to the request.
   */
  private static final ThreadLocal<TableMetadata> COMMIT_BASE = new ThreadLocal<>();

  /** The part of this thread's commit that is to be sent, if not all of it. */
  private static final ThreadLocal<List<MetadataUpdate>> COMMIT_PART = new ThreadLocal<>();

  private static final Set<String> REQUEST_METHODS =
      Set.of("get", "head", "post", "postForm", "delete");

  private RestCatalogs() {}

  /**
   * @param onConfig is given what the server says of itself
   */
  static RESTCatalog open(RemoteLake lake, LakeStorage storage, Consumer<ConfigResponse> onConfig) {
    Map<String, String> properties = new HashMap<>(lake.properties());
    properties.putIfAbsent(RESTCatalogProperties.METRICS_REPORTING_ENABLED, "false");
    properties.putIfAbsent("rest.client.connection-timeout-ms", "30000");
    properties.putIfAbsent(
        "rest.client.socket-timeout-ms", Long.toString(StallLimit.get().toMillis()));
    RequestLimit.sizePool(properties, "rest.client.max-connections");
    RequestLimit.sizePool(properties, "rest.client.connections-per-route");
    RESTCatalog catalog =
        new RESTCatalog(settings -> client(settings, onConfig)) {
          @Override
          protected RESTSessionCatalog newSessionCatalog(
              Function<Map<String, String>, RESTClient> clients) {
            // The FileIO is passed directly, because a server may override io-impl.
            return new RESTSessionCatalog(clients, (session, table) -> storage.newFileIO(table));
          }
        };
    try {
      catalog.initialize(lake.name(), properties);
      return catalog;
    } catch (RuntimeException e) {
      try (catalog) {
        throw e;
      } catch (IOException unclosed) {
        throw new UncheckedIOException(unclosed);
      }
    }
  }

  static @Nullable Object commitFrom(TableMetadata base, Supplier<@Nullable Object> commit) {
    COMMIT_BASE.set(base);
    try {
      return commit.get();
    } finally {
      COMMIT_BASE.remove();
    }
  }

  /** Runs a table's commit so that it sends only some of its updates, with all requirements. */
  static void sendOnly(List<MetadataUpdate> updates, Runnable commit) {
    COMMIT_PART.set(updates);
    try {
      commit.run();
    } finally {
      COMMIT_PART.remove();
    }
  }

  /**
   * Unity Catalog refuses two snapshots in one request. So all but the last are added beforehand,
   * each by itself, where no branch has them and no reader sees them.
   */
  static List<MetadataUpdate> updatesAhead(List<MetadataUpdate> updates) {
    List<MetadataUpdate> snapshots =
        updates.stream().filter(MetadataUpdate.AddSnapshot.class::isInstance).toList();
    return snapshots.subList(0, Math.max(0, snapshots.size() - 1));
  }

  /** The other updates, which set every branch at once and so decide the commit. */
  static List<MetadataUpdate> decidingUpdates(List<MetadataUpdate> updates) {
    List<MetadataUpdate> rest = new ArrayList<>(updates);
    rest.removeAll(updatesAhead(updates));
    return rest;
  }

  private static RESTClient client(
      Map<String, String> properties, Consumer<ConfigResponse> onConfig) {
    return withRequirements(
        HTTPClient.builder(properties)
            .uri(properties.get(CatalogProperties.URI))
            .withHeaders(RESTUtil.configHeaders(properties))
            .build(),
        onConfig);
  }

  private static RESTClient withRequirements(RESTClient client, Consumer<ConfigResponse> onConfig) {
    return CallInterceptor.proxy(
        client,
        RESTClient.class,
        call -> {
          TableMetadata base = COMMIT_BASE.get();
          if (base != null
              && call.is("post")
              && call.arguments().get(1) instanceof UpdateTableRequest request) {
            return commit(call, base, request.updates());
          }
          Object result =
              REQUEST_METHODS.contains(call.method().getName()) ? send(call) : call.proceed();
          if (result instanceof ConfigResponse config) {
            onConfig.accept(config);
          }
          return result instanceof RESTClient session
              ? withRequirements(session, onConfig)
              : result;
        });
  }

  private static @Nullable Object commit(
      CallInterceptor.Call call, TableMetadata base, List<MetadataUpdate> updates) {
    List<UpdateRequirement> requirements = requirements(base, updates);
    List<MetadataUpdate> part = COMMIT_PART.get();
    if (part == null) {
      for (MetadataUpdate snapshot : updatesAhead(updates)) {
        call.arguments().set(1, new UpdateTableRequest(requirements, List.of(snapshot)));
        send(call);
      }
      part = decidingUpdates(updates);
    }
    List<MetadataUpdate> wanted = part;
    return new OptionalUpdates()
        .add(base, wanted)
        .send(
            isSent -> {
              List<MetadataUpdate> sent = wanted.stream().filter(isSent).toList();
              call.arguments().set(1, new UpdateTableRequest(requirements, sent));
              return send(call);
            });
  }

  private static @Nullable Object send(CallInterceptor.Call call) {
    return RequestLimit.ofProcess()
        .send("catalog", () -> Optional.ofNullable(call.proceed()))
        .orElse(null);
  }

  static List<UpdateRequirement> requirements(TableMetadata base, List<MetadataUpdate> updates) {
    Set<String> refs = new TreeSet<>(base.refs().keySet());
    refs.add(SnapshotRef.MAIN_BRANCH);
    if (base.currentSnapshot() == null) {
      refs.add(TableFence.BRANCH);
    }
    for (MetadataUpdate update : updates) {
      if (update instanceof MetadataUpdate.SetSnapshotRef set) {
        refs.add(set.name());
      }
    }
    List<UpdateRequirement> requirements =
        new ArrayList<>(
            List.of(
                new UpdateRequirement.AssertTableUUID(base.uuid()),
                new UpdateRequirement.AssertCurrentSchemaID(base.currentSchemaId()),
                new UpdateRequirement.AssertLastAssignedFieldId(base.lastColumnId()),
                new UpdateRequirement.AssertDefaultSpecID(base.defaultSpecId()),
                new UpdateRequirement.AssertLastAssignedPartitionId(base.lastAssignedPartitionId()),
                new UpdateRequirement.AssertDefaultSortOrderID(base.defaultSortOrderId())));
    for (String name : refs) {
      SnapshotRef ref = base.ref(name);
      requirements.add(
          new UpdateRequirement.AssertRefSnapshotID(name, ref == null ? null : ref.snapshotId()));
    }
    return requirements;
  }
}
