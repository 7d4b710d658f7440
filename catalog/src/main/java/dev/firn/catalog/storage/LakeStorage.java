package dev.firn.catalog.storage;

import com.github.benmanes.caffeine.cache.Cache;
import dev.firn.catalog.concurrent.RequestLimit;
import dev.firn.catalog.concurrent.StallLimit;
import dev.firn.catalog.internal.client.ClientFailureTranslator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.iceberg.CatalogProperties;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.io.DelegateFileIO;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.StorageCredential;
import org.apache.iceberg.rest.RESTCatalogProperties;
import org.jspecify.annotations.Nullable;

/**
 * What the tables of one lake share: the caches, and one client for all that have the same
 * credentials. REST and Glue catalogs make a {@link FileIO} for each load of a table, and each
 * would otherwise start cold and assume its role anew. Thread-safe.
 */
public final class LakeStorage implements AutoCloseable {
  private static final long RANGE_CACHE_BYTES = 32L << 20;
  private static final String ID_PROPERTY = "firn.storage-id";
  private static final String CONFIGURED_IO_IMPL = "firn.io-impl";
  private static final String S3 = "org.apache.iceberg.aws.s3.S3FileIO";

  /** By name, as an application that does not use S3 may leave the AWS SDK out. */
  private static final String S3_CLIENTS =
      ClientFailureTranslator.class.getPackageName() + ".StallLimitedS3Clients";

  private static final String S3_CLIENT_FACTORY = "s3.client-factory-impl";
  private static final String AZURE = "org.apache.iceberg.azure.adlsv2.ADLSFileIO";
  private static final Map<String, String> IO_IMPL_BY_SCHEME =
      Map.of(
          "s3",
          S3,
          "s3a",
          S3,
          "s3n",
          S3,
          "gs",
          "org.apache.iceberg.gcp.gcs.GCSFileIO",
          "abfs",
          AZURE,
          "abfss",
          AZURE);

  /**
   * The open instances by id. Catalogs create a FileIO by class name and pass it only strings, so
   * it finds its lake here.
   */
  private static final Map<String, LakeStorage> OPEN = new ConcurrentHashMap<>();

  private record ClientKey(
      String impl, Map<String, String> properties, List<StorageCredential> credentials) {}

  /** A client with a count of the tables that use it. The last release closes it. */
  final class ClientLease {
    private final ClientKey key;
    private final DelegateFileIO fileIO;
    private int users;

    private ClientLease(ClientKey key, DelegateFileIO fileIO) {
      this.key = key;
      this.fileIO = fileIO;
    }

    DelegateFileIO fileIO() {
      return fileIO;
    }

    void release() {
      synchronized (LakeStorage.this) {
        if (--users == 0 && clients.remove(key, this)) {
          fileIO.close();
        }
      }
    }
  }

  private final String id = UUID.randomUUID().toString();
  private final MetadataCache local = new MetadataCache(new LocalFileIO());
  private final Cache<String, byte[]> ranges = MetadataCache.newCache(RANGE_CACHE_BYTES);
  private final Map<ClientKey, ClientLease> clients = new HashMap<>();

  private LakeStorage() {}

  public static LakeStorage open() {
    LakeStorage storage = new LakeStorage();
    OPEN.put(storage.id, storage);
    return storage;
  }

  /**
   * The storage that the properties name. A table that was serialized to another process gets a new
   * one.
   */
  static LakeStorage of(Map<String, String> properties) {
    return Objects.requireNonNullElseGet(
        OPEN.get(properties.getOrDefault(ID_PROPERTY, "")), LakeStorage::new);
  }

  /** Adds the properties that make a catalog's tables use this storage. */
  public Map<String, String> attach(Map<String, String> properties) {
    Map<String, String> attached = new HashMap<>(properties);
    String users = attached.put(CatalogProperties.FILE_IO_IMPL, RoutingFileIO.class.getName());
    if (users != null && !users.equals(RoutingFileIO.class.getName())) {
      attached.put(CONFIGURED_IO_IMPL, users);
    }
    attached.put(ID_PROPERTY, id);
    RequestLimit.sizePool(attached, "http-client.apache.max-connections");
    // Requests queue for a smaller pool, and the SDK would let each wait for only 10 s.
    attached.putIfAbsent(
        "http-client.apache.connection-acquisition-timeout-ms",
        Long.toString(StallLimit.get().toMillis()));
    return attached;
  }

  /** A FileIO on this storage, configured by the properties. */
  public RoutingFileIO newFileIO(Map<String, String> properties) {
    RoutingFileIO files = new RoutingFileIO();
    files.initialize(attach(properties));
    return files;
  }

  /**
   * The FileIO class for a location: null for Firn's own {@link LocalFileIO}, and empty if the
   * scheme is unknown.
   */
  static @Nullable String ioImplFor(String location, Map<String, String> properties) {
    String scheme = location.startsWith("/") ? "file" : location.replaceFirst("(?s):.*", "");
    String impl = properties.getOrDefault(CONFIGURED_IO_IMPL, "");
    boolean configured = !impl.isEmpty() && !impl.equals("org.apache.iceberg.io.ResolvingFileIO");
    if (scheme.equals("file")) {
      // REST servers name these two classes for every table, even for a local one.
      return configured && !impl.equals(S3) && !impl.endsWith(".HadoopFileIO") ? impl : null;
    }
    return configured ? impl : IO_IMPL_BY_SCHEME.getOrDefault(scheme, "");
  }

  public LakeUsage usage() {
    return local.usage();
  }

  /** Drops the cached parts of data files. A table's need not be under its location. */
  void forgetRanges() {
    ranges.invalidateAll();
  }

  DelegateFileIO local() {
    return local;
  }

  synchronized ClientLease lease(
      String impl, Map<String, String> properties, List<StorageCredential> credentials) {
    if (impl.isEmpty()) {
      throw new IllegalArgumentException("no io-impl is set for such locations");
    }
    Map<String, String> relevant = new HashMap<>(properties);
    if (!Boolean.parseBoolean(properties.get("s3.remote-signing-enabled"))) {
      relevant.remove(RESTCatalogProperties.REMOTE_SIGNING_ENDPOINT);
    }
    ClientLease lease =
        clients.computeIfAbsent(
            new ClientKey(impl, relevant, credentials),
            key -> {
              Map<String, String> limited = withLimits(properties);
              FileIO client = CatalogUtil.loadFileIO(impl, limited, null, credentials);
              boolean limitsItself =
                  impl.equals(S3) && S3_CLIENTS.equals(limited.get(S3_CLIENT_FACTORY));
              Map<String, String> all = new HashMap<>(properties);
              credentials.forEach(credential -> all.putAll(credential.config()));
              return new ClientLease(
                  key,
                  local.withStorage(
                      new ObjectStoreFileIO(
                          client, limitsItself, new ClientFailureTranslator(all), ranges)));
            });
    lease.users++;
    return lease;
  }

  private static Map<String, String> withLimits(Map<String, String> properties) {
    Map<String, String> limited = new HashMap<>(properties);
    limited.putIfAbsent(S3_CLIENT_FACTORY, S3_CLIENTS);
    return limited;
  }

  @Override
  public synchronized void close() {
    OPEN.remove(id);
    clients.values().forEach(lease -> lease.fileIO.close());
    clients.clear();
  }
}
