package dev.firn.mongodb.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.mongodb.ConnectionString;
import dev.firn.catalog.FirnException;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourceSettings;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.DatabaseUrl;
import dev.firn.source.config.KeyRule;
import dev.firn.source.config.TableRule;
import java.net.URLEncoder;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * How to reach a MongoDB database.
 *
 * @param url the driver's connection string, with any password in it
 * @param address the hosts and the database
 */
public record MongoSettings(String url, String address, String database) implements SourceSettings {
  /** A password that was pasted without encoding ends at the last {@code @} before the hosts. */
  private static final Pattern URL =
      Pattern.compile(
          "(?<scheme>(?i:mongodb(?:\\+srv)?))://(?:(?<user>[^:/?]*)(?::(?<password>.*))?@)?(?<hosts>[\\w.,:\\[\\]-]+)/(?<database>[^/?@]+)(?<options>\\?.*)?");

  public static MongoSettings read(ConfigNode source) {
    source.allowKeys("type", "url", "password");
    ConfigNode node = source.require("url");
    Matcher url = URL.matcher(node.text().strip());
    if (!url.matches()) {
      throw node.error(
          "must look like mongodb://user@host:27017/database or"
              + " mongodb+srv://user@cluster/database");
    }
    Optional<String> password =
        source
            .findText("password")
            .or(() -> Optional.ofNullable(url.group("password")).map(DatabaseUrl::decode));
    if (password.isPresent() && url.group("user") == null) {
      throw node.error("needs a user to go with the password");
    }
    String login =
        url.group("user") == null
            ? ""
            : encode(DatabaseUrl.decode(url.group("user")))
                + password.map(text -> ":" + encode(text)).orElse("")
                + "@";
    String database = DatabaseUrl.decode(url.group("database"));
    return new MongoSettings(
        url.group("scheme").toLowerCase(Locale.ROOT)
            + "://"
            + login
            + url.group("hosts")
            + "/"
            + url.group("database")
            + Objects.requireNonNullElse(url.group("options"), ""),
        url.group("hosts") + "/" + database,
        database);
  }

  @Override
  public Source connect(SourceContext pipeline) {
    return new MongoSource(MongoSession.connect(this, pipeline.monitor()), pipeline);
  }

  /** Unlike other databases, MongoDB lets a rule declare a field's type. */
  @Override
  public void validateRule(TableRule rule) {
    if (!rule.writeMode().keyRule().equals(KeyRule.BY_SOURCE)) {
      SourceSettings.super.validateRule(rule);
    }
  }

  /** Parsed on connecting, not with the pipeline file, as the driver may ask DNS for options. */
  ConnectionString connectionString() {
    try {
      return new ConnectionString(url);
    } catch (IllegalArgumentException e) {
      // The driver's message may quote the password.
      throw new FirnException.BadSettings(
          "MongoDB's driver does not accept source.url for %s. Check its options, and that source.password is set if it names a user."
              .formatted(this));
    }
  }

  @Override
  public String toString() {
    return address;
  }

  private static String encode(String text) {
    return URLEncoder.encode(text, UTF_8).replace("+", "%20");
  }
}
