package dev.firn.engine.service;

import com.fasterxml.jackson.databind.JsonNode;

/**
 * What a command asks the service to do. It is stored in the lake, so it must hold no value of a
 * row and no secret.
 *
 * @param kind names the operation, such as {@code recopy}
 * @param settings a digest of the settings that the operation depends on. The service declines if
 *     its own are different
 */
public record Request(String kind, JsonNode arguments, String settings) {}
