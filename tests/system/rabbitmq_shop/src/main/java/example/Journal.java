package example;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/** Stands in for real work: notes what happened to each order, so that it can be looked up. */
@RestController
public class Journal {
  public record Entry(long at, String event) {}

  private final Map<String, List<Entry>> entries = new ConcurrentHashMap<>();

  public void note(String order, String event) {
    entries
        .computeIfAbsent(order, unused -> new CopyOnWriteArrayList<>())
        .add(new Entry(System.currentTimeMillis(), event));
  }

  @GetMapping("/journal/{order}")
  public List<Entry> of(@PathVariable String order) {
    return entries.getOrDefault(order, List.of());
  }
}
