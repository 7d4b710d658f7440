package dev.firn.catalog.storage;

import dev.firn.catalog.internal.client.ClientFailureTranslator;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.apache.iceberg.io.DelegateFileIO;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.FileInfo;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.StorageCredential;
import org.apache.iceberg.io.SupportsStorageCredentials;
import org.jspecify.annotations.Nullable;

/**
 * The files of a table in a remote catalog: picks the client by a location's scheme, and takes it
 * from the lake's {@link LakeStorage}.
 *
 * <p>A REST catalog vends credentials with each load of a table, but Iceberg keeps the first for
 * good unless the server also names an endpoint that refreshes them. So when half of their time has
 * gone, the table is loaded again. Files that are open by then keep the earlier client.
 */
public final class RoutingFileIO implements DelegateFileIO, SupportsStorageCredentials {
  private static final long serialVersionUID = 1L;
  private static final long MIN_RENEWAL_DELAY_MILLIS = 1000;

  private Map<String, String> properties = Map.of();
  private List<StorageCredential> credentials = List.of();
  private long renewAt = Long.MAX_VALUE;
  private transient @Nullable Supplier<FileIO> reload;
  private transient @Nullable Clients clients;

  private record Clients(
      LakeStorage storage,
      Map<String, LakeStorage.ClientLease> current,
      List<LakeStorage.ClientLease> earlier) {
    void retire() {
      earlier.forEach(LakeStorage.ClientLease::release);
      earlier.clear();
      earlier.addAll(current.values());
      current.clear();
    }
  }

  @Override
  public synchronized void initialize(Map<String, String> newProperties) {
    properties = new HashMap<>(newProperties);
    scheduleRenewal();
  }

  @Override
  public synchronized void setCredentials(List<StorageCredential> newCredentials) {
    credentials = new ArrayList<>(newCredentials);
    scheduleRenewal();
  }

  /** Sets how to load the table again, which is how new credentials are obtained. */
  public synchronized void renewWith(Supplier<FileIO> newReload) {
    reload = newReload;
  }

  @Override
  public synchronized List<StorageCredential> credentials() {
    return List.copyOf(credentials);
  }

  @Override
  public synchronized Map<String, String> properties() {
    return Collections.unmodifiableMap(properties);
  }

  @Override
  public InputFile newInputFile(String location) {
    return route(location).newInputFile(location);
  }

  @Override
  public InputFile newInputFile(String location, long length) {
    return route(location).newInputFile(location, length);
  }

  @Override
  public OutputFile newOutputFile(String location) {
    return route(location).newOutputFile(location);
  }

  @Override
  public void deleteFile(String location) {
    route(location).deleteFile(location);
  }

  @Override
  public void deleteFiles(Iterable<String> locations) {
    StreamSupport.stream(locations.spliterator(), false)
        .collect(Collectors.groupingBy(this::route))
        .forEach(DelegateFileIO::deleteFiles);
  }

  @Override
  public Iterable<FileInfo> listPrefix(String prefix) {
    return route(prefix).listPrefix(prefix);
  }

  @Override
  public void deletePrefix(String prefix) {
    route(prefix).deletePrefix(prefix);
  }

  @Override
  public synchronized void close() {
    if (clients != null) {
      Stream.concat(clients.current.values().stream(), clients.earlier.stream())
          .forEach(LakeStorage.ClientLease::release);
      clients = null;
    }
  }

  private synchronized DelegateFileIO route(String location) {
    if (clients == null) {
      clients = new Clients(LakeStorage.of(properties), new HashMap<>(), new ArrayList<>());
    }
    LakeStorage storage = clients.storage;
    try {
      if (reload != null
          && System.currentTimeMillis() >= renewAt
          && reload.get() instanceof RoutingFileIO fresh) {
        initialize(fresh.properties());
        setCredentials(fresh.credentials());
        clients.retire();
      }
      String impl = LakeStorage.ioImplFor(location, properties);
      return impl == null
          ? storage.local()
          : clients
              .current
              .computeIfAbsent(impl, unused -> storage.lease(impl, properties, credentials))
              .fileIO();
    } catch (RuntimeException | LinkageError e) {
      throw ObjectStoreFileIO.translate(new ClientFailureTranslator(properties), location, e);
    }
  }

  private void scheduleRenewal() {
    long now = System.currentTimeMillis();
    renewAt =
        Stream.concat(Stream.of(properties), credentials.stream().map(StorageCredential::config))
            .flatMap(config -> config.entrySet().stream())
            .filter(entry -> entry.getKey().contains("expires-at"))
            .filter(entry -> entry.getValue().matches("\\d{1,18}"))
            .mapToLong(entry -> Long.parseLong(entry.getValue()))
            .map(expiry -> now + Math.max(MIN_RENEWAL_DELAY_MILLIS, (expiry - now) / 2))
            .min()
            .orElse(Long.MAX_VALUE);
  }
}
