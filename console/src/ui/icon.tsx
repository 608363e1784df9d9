const paths = {
  overview: "M2 12h3.5l2.5-7 4 11 2.5-6H18",
  messages: "M9 15a6 6 0 1 0 0-12 6 6 0 0 0 0 12zM13.5 13.5 17 17",
  queues: "M3 5h14M3 10h14M3 15h9",
  exchanges: "M2 10h5l5-5h6M7 10l5 5h6M15.5 2.5 18 5l-2.5 2.5M15.5 12.5 18 15l-2.5 2.5",
  recurring: "M16.5 10A6.5 6.5 0 1 1 14 4.9M14.5 2v3.2h-3.2M10 6.5V10l2.3 1.5",
  shovels: "M2 7h14l-3-3M18 13H4l3 3",
  definitions: "M5 2.5h6.5L15 6v11.5H5zM11.5 2.5V6H15M7.5 10h5M7.5 13.5h5",
  menu: "M3 5h14M3 10h14M3 15h14",
  topology: "M2 8h4v4H2zM14 3h4v4h-4zM14 13h4v4h-4zM6 10h4M14 5h-4v10h4",
  connections: "M7 2v4M13 2v4M5 6h10v3a5 5 0 0 1-10 0zM10 14v4",
  publish: "M17 3 3 8.5l6 2.5L11.5 17zM17 3l-8 8",
  cluster: "M3 3h14v6H3zM3 11h14v6H3zM6 6h.01M6 14h.01",
  policies: "M3 6h7M14 6h3M3 14h3M10 14h7M10 4h4v4h-4zM6 12h4v4H6z",
  users: "M10 10a3.5 3.5 0 1 0 0-7 3.5 3.5 0 0 0 0 7zM3.5 17.5c1-6 12-6 13 0",
  theme: "M17 11.5A7 7 0 1 1 8.5 3a5.5 5.5 0 0 0 8.5 8.5z",
  warning: "M10 3 2 17h16zM10 8.5v3.5M10 14.5v.01",
  remove: "M5 5l10 10M15 5 5 15",
};

export type IconName = keyof typeof paths;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 20 20" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}
