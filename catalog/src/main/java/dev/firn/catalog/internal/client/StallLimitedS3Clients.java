package dev.firn.catalog.internal.client;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.catalog.concurrent.RequestLimit;
import dev.firn.catalog.concurrent.StallLimit;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.iceberg.aws.AwsClientFactories;
import org.apache.iceberg.aws.AwsClientFactory;
import org.apache.iceberg.aws.s3.S3FileIOAwsClientFactory;
import org.jspecify.annotations.Nullable;
import software.amazon.awssdk.awscore.AwsRequest;
import software.amazon.awssdk.awscore.AwsRequestOverrideConfiguration;
import software.amazon.awssdk.core.SdkPlugin;
import software.amazon.awssdk.core.sync.RequestBody;
import software.amazon.awssdk.services.s3.S3AsyncClient;
import software.amazon.awssdk.services.s3.S3Client;

/**
 * Iceberg's S3 clients, whose calls end when they have made no progress for the {@link StallLimit}.
 * Each call keeps to the {@link RequestLimit}, also those that Iceberg makes on its own threads,
 * such as for the parts of an upload. Public because Iceberg creates it.
 *
 * <p>The SDK's socket timeout does not apply to writes, so an upload into a frozen connection would
 * never end. Its timeout for a whole call does close the socket, but would also end an upload that
 * is only slow. So an upload's timeout runs on a timer that starts over as the body is read.
 */
public final class StallLimitedS3Clients implements S3FileIOAwsClientFactory {
  private static final long serialVersionUID = 1L;

  /** Less than this may only have filled the socket's buffer, as each retry does again. */
  private static final int PROGRESS_BYTES = 256 << 10;

  /** When the upload on this thread last made progress. */
  private static final ThreadLocal<AtomicLong> PROGRESS = ThreadLocal.withInitial(AtomicLong::new);

  private static final UploadTimer TIMER = new UploadTimer();
  private static final SdkPlugin USE_TIMER =
      client ->
          client.overrideConfiguration(
              client.overrideConfiguration().toBuilder().scheduledExecutorService(TIMER).build());

  private @Nullable AwsClientFactory clients;

  @Override
  public void initialize(Map<String, String> properties) {
    clients = AwsClientFactories.from(properties);
  }

  @Override
  public S3Client s3() {
    S3Client client = requireNonNull(clients).s3();
    Duration limit = StallLimit.get();
    return (S3Client)
        Proxy.newProxyInstance(
            S3Client.class.getClassLoader(),
            new Class<?>[] {S3Client.class},
            (proxy, method, arguments) -> {
              try {
                if (arguments == null || !(arguments[0] instanceof AwsRequest request)) {
                  return method.invoke(client, arguments);
                }
                addLimit(request, arguments, limit);
                String key = request.getValueForField("Key", String.class).orElse("");
                return RequestLimit.ofProcess()
                    .send(
                        RequestLimit.groupOf(key, bodyBytes(arguments)),
                        () -> method.invoke(client, arguments));
              } catch (InvocationTargetException e) {
                throw e.getCause();
              }
            });
  }

  @Override
  public S3AsyncClient s3Async() {
    return requireNonNull(clients).s3Async();
  }

  private static long bodyBytes(Object[] arguments) {
    return arguments.length == 2 && arguments[1] instanceof RequestBody body
        ? body.optionalContentLength().orElse(0L)
        : 0;
  }

  private static void addLimit(AwsRequest request, Object[] arguments, Duration limit) {
    AwsRequestOverrideConfiguration.Builder call =
        request
            .overrideConfiguration()
            .map(AwsRequestOverrideConfiguration::toBuilder)
            .orElseGet(AwsRequestOverrideConfiguration::builder)
            .apiCallTimeout(limit);
    if (bodyBytes(arguments) > PROGRESS_BYTES) {
      RequestBody body = (RequestBody) arguments[1];
      call.addPlugin(USE_TIMER);
      arguments[1] =
          RequestBody.fromContentProvider(
              () -> new Body(body.contentStreamProvider().newStream()),
              body.optionalContentLength().orElseThrow(),
              body.contentType());
    }
    arguments[0] = request.toBuilder().overrideConfiguration(call.build()).build();
  }

  /** The SDK schedules a call's timeout on the thread that makes the call, and reads the body. */
  private static final class UploadTimer extends ScheduledThreadPoolExecutor {
    private static final int LOOKS_PER_LIMIT = 10;

    UploadTimer() {
      super(1, task -> DaemonThreads.newThread("firn-upload-timer", task));
      setRemoveOnCancelPolicy(true);
      setKeepAliveTime(10, TimeUnit.SECONDS);
      allowCoreThreadTimeOut(true);
    }

    @Override
    public ScheduledFuture<?> schedule(Runnable timeOut, long limit, TimeUnit unit) {
      AtomicLong progress = PROGRESS.get();
      progress.set(System.nanoTime());
      long nanos = unit.toNanos(limit);
      Runnable look =
          () -> {
            if (System.nanoTime() - progress.get() >= nanos) {
              timeOut.run();
            }
          };
      return scheduleWithFixedDelay(look, nanos, nanos / LOOKS_PER_LIMIT, TimeUnit.NANOSECONDS);
    }
  }

  private static final class Body extends FilterInputStream {
    private int uncounted;

    Body(InputStream content) {
      super(content);
    }

    @Override
    public int read(byte[] bytes, int offset, int length) throws IOException {
      int count = super.read(bytes, offset, length);
      uncounted += Math.max(0, count);
      if (uncounted >= PROGRESS_BYTES) {
        uncounted = 0;
        PROGRESS.get().set(System.nanoTime());
      }
      return count;
    }
  }
}
