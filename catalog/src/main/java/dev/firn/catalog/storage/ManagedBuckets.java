package dev.firn.catalog.storage;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.FileInfo;
import org.apache.iceberg.io.SupportsPrefixOperations;
import software.amazon.awssdk.core.exception.SdkServiceException;

/**
 * Lists and deletes files in a store that may keep both to itself. A bucket of S3 Tables answers a
 * listing with 405, refuses deletes, and removes by itself the files that no snapshot has. There a
 * listing is empty, and a delete does nothing. Thread-safe.
 */
final class ManagedBuckets {

  private static final int FORBIDDEN = 403;
  private static final int METHOD_NOT_ALLOWED = 405;

  private final FileIO client;
  private final Set<String> withoutDeletes = ConcurrentHashMap.newKeySet();

  ManagedBuckets(FileIO client) {
    this.client = client;
  }

  /** Empty if the store has no listings. */
  Optional<List<FileInfo>> list(String prefix) {
    if (!(client instanceof SupportsPrefixOperations listable)) {
      return Optional.empty();
    }
    List<FileInfo> files = new ArrayList<>();
    try {
      listable.listPrefix(prefix).forEach(files::add);
    } catch (RuntimeException e) {
      if (status(e) == METHOD_NOT_ALLOWED) {
        return Optional.empty();
      }
      throw e;
    }
    return Optional.of(files);
  }

  /** False once the location's bucket has turned out to keep deletes to itself. */
  boolean takesDeletes(String location) {
    return !withoutDeletes.contains(bucket(location));
  }

  void delete(String location) {
    try {
      if (takesDeletes(location)) {
        client.deleteFile(location);
      }
    } catch (RuntimeException e) {
      // In an ordinary bucket, 403 is a missing right, which the user has to hear of.
      if (status(e) != METHOD_NOT_ALLOWED
          && (status(e) != FORBIDDEN || list(location).isPresent())) {
        throw e;
      }
      withoutDeletes.add(bucket(location));
    }
  }

  private static String bucket(String location) {
    return location.replaceFirst("(://[^/]+).*", "$1");
  }

  /** The class is checked by name, since an application without S3 may leave the AWS SDK out. */
  private static int status(RuntimeException failure) {
    return failure.getClass().getName().startsWith("software.amazon.") ? AwsStatus.of(failure) : 0;
  }

  private static final class AwsStatus {
    static int of(RuntimeException failure) {
      return failure instanceof SdkServiceException answer ? answer.statusCode() : 0;
    }
  }
}
