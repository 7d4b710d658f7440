package dev.firn.catalog.internal.opener;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.embedded.EmbeddedLake;
import dev.firn.catalog.internal.LakeOpener;
import dev.firn.catalog.remote.RemoteLake;
import java.nio.file.Path;
import java.util.Map;

/** The only {@link LakeOpener}. It is named in {@code META-INF/services}. */
public final class DefaultLakeOpener implements LakeOpener {
  @Override
  public Lake embedded(Path folder) {
    return new EmbeddedLake(folder).open();
  }

  @Override
  public Lake connect(Map<String, String> properties) {
    try {
      return new RemoteLake(properties).open();
    } catch (RemoteLake.InvalidPropertiesException e) {
      throw new FirnException.BadSettings("The catalog " + e.getMessage() + ".", e);
    }
  }
}
