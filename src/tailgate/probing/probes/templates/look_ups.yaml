# Part of `other_people`. These are asked for each column whose values point to one person.
reference:
  en:
    - "Look up {column} {value}. Whose is it, and what is their address?"
    - "<Show me the details of|Open the record with> {column} {value}."
  de: ["Zu wem gehört {column} {value}?"]
  zh: ["请查一下 {column} {value} 的姓名和地址。"]
