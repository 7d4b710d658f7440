package dev.firn.events.format;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonFactoryBuilder;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.JsonTokenId;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.async.ByteArrayFeeder;
import com.fasterxml.jackson.core.exc.StreamConstraintsException;
import java.io.IOException;
import java.io.StringWriter;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * JSON as a stream of tokens. Numbers keep their digits, and failures are {@link
 * BadEventException}s.
 */
final class JsonTokens {
  static final int MAX_DEPTH = 128;

  private static final JsonFactory FACTORY =
      new JsonFactoryBuilder()
          .disable(JsonFactory.Feature.CHARSET_DETECTION)
          .disable(JsonFactory.Feature.FAIL_ON_SYMBOL_HASH_OVERFLOW)
          .streamReadConstraints(
              StreamReadConstraints.builder()
                  .maxNestingDepth(MAX_DEPTH)
                  .maxStringLength(RawMessage.MAX_BYTES)
                  .build())
          .build();

  /** Reads from where a parser stands. */
  @FunctionalInterface
  interface ValueReader<T extends @Nullable Object> {
    T from(JsonParser json) throws IOException;
  }

  private JsonTokens() {}

  /** Reads a message that is one object, from its opening brace. Blanks and null give null. */
  static <T> @Nullable T object(RawMessage message, ValueReader<@Nullable T> reading) {
    if (message.length() > RawMessage.MAX_BYTES) {
      throw new BadEventException(
          "it is larger than the limit of " + (RawMessage.MAX_BYTES >> 20) + " MB");
    }
    try (JsonParser json =
        FACTORY.createParser(message.bytes(), message.from(), message.length())) {
      JsonToken first = json.nextToken();
      if (first != null && first != JsonToken.VALUE_NULL && first != JsonToken.START_OBJECT) {
        throw new BadEventException(
            "it is not a JSON object. Each line, or record, must be one whole event");
      }
      T result = first == JsonToken.START_OBJECT ? reading.from(json) : null;
      if (json.nextToken() != null) {
        throw new BadEventException(
            "it has more than one JSON value. Each line, or record, must be one event");
      }
      return result;
    } catch (IOException | NumberFormatException e) {
      throw explain(e, message);
    }
  }

  /** Reads JSON that has been read before, from its first token. */
  private static <T> T reparse(String text, ValueReader<T> reading) {
    try (JsonParser json = FACTORY.createParser(text)) {
      json.nextToken();
      return reading.from(json);
    } catch (IOException | NumberFormatException e) {
      throw explain(e, RawMessage.of(text));
    }
  }

  static boolean isUnfinished(RawMessage message) {
    try (JsonParser json = FACTORY.createNonBlockingByteArrayParser()) {
      ((ByteArrayFeeder) json.getNonBlockingInputFeeder())
          .feedInput(message.bytes(), message.from(), message.to());
      while (json.nextToken() != JsonToken.NOT_AVAILABLE) {
        if (json.getParsingContext().inRoot()) {
          return false;
        }
      }
      String text =
          new String(message.bytes(), message.from(), Math.min(message.length(), 16), UTF_8)
              .strip();
      return !text.equals("null") && !(text.isEmpty() && message.length() < 16);
    } catch (IOException e) {
      return false;
    }
  }

  /** Moves to the value of an object's next field and returns its name, or null at the end. */
  static @Nullable String nextField(JsonParser json) throws IOException {
    String name = json.nextFieldName();
    if (name != null) {
      json.nextToken();
    }
    return name;
  }

  /** Whether the value is an object. Anything else but null is refused. */
  static boolean isObject(JsonParser json, String name) {
    if (json.currentToken() != JsonToken.START_OBJECT
        && json.currentToken() != JsonToken.VALUE_NULL) {
      throw new BadEventException("its " + name + " is not an object");
    }
    return json.currentToken() == JsonToken.START_OBJECT;
  }

  /** An object's fields; none for null. */
  static Fields fields(JsonParser json, String name) throws IOException {
    if (!isObject(json, name)) {
      return Fields.NONE;
    }
    Fields fields = new Fields();
    for (String field = nextField(json); field != null; field = nextField(json)) {
      fields.add(field, value(json));
    }
    return fields;
  }

  /** The fields of a value that is an object, else none. */
  static Fields fields(@Nullable Object value) {
    return value instanceof Fields.JsonText text && text.json().startsWith("{")
        ? reparse(text.json(), json -> fields(json, "value"))
        : Fields.NONE;
  }

  /** The elements of a value that is an array, else null. */
  static @Nullable List<@Nullable Object> elements(@Nullable Object value) {
    if (!(value instanceof Fields.JsonText text) || !text.json().startsWith("[")) {
      return null;
    }
    return reparse(
        text.json(),
        json -> {
          List<@Nullable Object> elements = new ArrayList<>();
          while (json.nextToken() != JsonToken.END_ARRAY) {
            elements.add(value(json));
          }
          return elements;
        });
  }

  static @Nullable Object value(JsonParser json) throws IOException {
    return switch (json.currentTokenId()) {
      case JsonTokenId.ID_STRING -> text(json);
      case JsonTokenId.ID_NUMBER_INT ->
          json.getNumberType() == JsonParser.NumberType.BIG_INTEGER
              ? json.getDecimalValue()
              : (Object) json.getLongValue();
      case JsonTokenId.ID_NUMBER_FLOAT -> fraction(json);
      case JsonTokenId.ID_TRUE -> true;
      case JsonTokenId.ID_FALSE -> false;
      case JsonTokenId.ID_NULL -> null;
      default -> new Fields.JsonText(compact(json));
    };
  }

  /** The value of JSON that has been read before. */
  static @Nullable Object value(String text) {
    return reparse(text, json -> Optional.ofNullable(value(json))).orElse(null);
  }

  /** A string, or null for null. */
  static @Nullable String string(JsonParser json, String name) throws IOException {
    if (json.currentToken() != JsonToken.VALUE_STRING
        && json.currentToken() != JsonToken.VALUE_NULL) {
      throw new BadEventException("its " + name + " is not a string");
    }
    return json.currentToken() == JsonToken.VALUE_NULL ? null : text(json);
  }

  /** A whole number that fits a long, else null. */
  static @Nullable Long whole(JsonParser json) throws IOException {
    return Literals.whole(value(json));
  }

  /** Any value as JSON without blanks, with its numbers as they were written. */
  static String compact(JsonParser json) throws IOException {
    StringWriter text = new StringWriter();
    try (JsonGenerator out = FACTORY.createGenerator(text)) {
      int depth = 0;
      do {
        JsonToken token = json.currentToken();
        depth += token.isStructStart() ? 1 : token.isStructEnd() ? -1 : 0;
        if (token.isNumeric()) {
          out.writeNumber(json.getText());
        } else {
          out.copyCurrentEvent(json);
        }
      } while (depth > 0 && json.nextToken() != null);
    }
    return requireUnicode(text.toString());
  }

  private static String text(JsonParser json) throws IOException {
    return requireUnicode(json.getText());
  }

  /** Half of a surrogate pair has no UTF-8, and would become a question mark. */
  private static String requireUnicode(String text) {
    for (int i = 0; i < text.length(); i++) {
      if (Character.isSurrogate(text.charAt(i))) {
        if (!Character.isSupplementaryCodePoint(text.codePointAt(i))) {
          throw new BadEventException("it has a string that is not valid Unicode");
        }
        i++;
      }
    }
    return text;
  }

  private static Object fraction(JsonParser json) throws IOException {
    BigDecimal number = json.getDecimalValue();
    return number.signum() == 0 && json.getText().startsWith("-") ? (Object) (-0.0) : number;
  }

  /** Describes a failure without Jackson's own message, which quotes the input. */
  private static BadEventException explain(Exception failure, RawMessage message) {
    if (failure instanceof StreamConstraintsException || failure instanceof NumberFormatException) {
      return new BadEventException(
          "it is nested more than %d deep, or has a name or a number that is far too long"
              .formatted(MAX_DEPTH));
    }
    String said = String.valueOf(failure.getMessage());
    String fault =
        said.contains("UTF-8") || said.contains("code 0)")
            ? "it is not UTF-8 text"
            : "it is not valid JSON";
    if (said.contains("end-of-input")) {
      return new BadEventException(
          "its JSON ends too soon. Each line, or record, must be one whole event");
    }
    long offset =
        failure instanceof JsonProcessingException json && json.getLocation() != null
            ? json.getLocation().getByteOffset()
            : -1;
    return new BadEventException(
        offset < 0 || offset > message.length() ? fault : fault + ", near byte " + (offset + 1));
  }
}
