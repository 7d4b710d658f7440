package dev.firn.source.testing;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.firn.source.SourceFactory;
import java.io.IOException;
import java.io.InputStream;

/**
 * Loads a source with a library in which a field has another name, as it may in a later version.
 */
public final class ChangedLibraryLoader extends ClassLoader {
  private final String sourcePackage;
  private final String libraryPackage;
  private final String field;

  private ChangedLibraryLoader(Class<?> factory, String libraryPackage, String field) {
    super(factory.getClassLoader());
    this.sourcePackage = factory.getPackageName();
    this.libraryPackage = libraryPackage;
    this.field = field;
  }

  public static SourceFactory factory(
      Class<? extends SourceFactory> factory, String libraryPackage, String field)
      throws ReflectiveOperationException {
    ClassLoader loader = new ChangedLibraryLoader(factory, libraryPackage, field);
    return (SourceFactory) loader.loadClass(factory.getName()).getConstructor().newInstance();
  }

  @Override
  protected synchronized Class<?> loadClass(String name, boolean resolve)
      throws ClassNotFoundException {
    if (!name.startsWith(sourcePackage) && !name.startsWith(libraryPackage)) {
      return super.loadClass(name, resolve);
    }
    Class<?> loaded = findLoadedClass(name);
    return loaded != null ? loaded : findClass(name);
  }

  @Override
  protected Class<?> findClass(String name) throws ClassNotFoundException {
    Package original = getParent().loadClass(name).getPackage();
    if (getDefinedPackage(original.getName()) == null) {
      definePackage(
          original.getName(),
          null,
          null,
          null,
          null,
          original.getImplementationVersion(),
          null,
          null);
    }
    try (InputStream input = getParent().getResourceAsStream(name.replace('.', '/') + ".class")) {
      String content = new String(input.readAllBytes(), ISO_8859_1);
      if (name.startsWith(libraryPackage)) {
        // A name of the same length leaves the class file valid.
        content = content.replace(field, "_".repeat(field.length()));
      }
      return defineClass(name, content.getBytes(ISO_8859_1), 0, content.length());
    } catch (IOException e) {
      throw new ClassNotFoundException(name, e);
    }
  }
}
